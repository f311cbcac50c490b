#pragma once

#include <memory>

#include <absl/container/flat_hash_set.h>

#include "server/core/commit_loop.h"
#include "server/executors/connected_executors.h"
#include "server/executors/reported_cluster.h"

namespace berth::server {

// The receiving half of the stream that Berth's executor holds. It takes one message at a time, and
// asks its wire for the next only when the engine can act on it.
class ExecutorSession {
 public:
  // Joins the connected executors. The caller asks for the first message.
  [[nodiscard]] static Result<std::unique_ptr<ExecutorSession>> open(CommitLoop& loop,
                                                                     ConnectedExecutors& executors,
                                                                     const v1::Hello& hello,
                                                                     Wire wire);

  [[nodiscard]] Link& link() const { return *link_; }

  // Closes the link if the message cannot be taken. `log_tail_bytes` is as for RunNews.
  void take(const v1::ExecutorMessage& message, std::size_t log_tail_bytes = 0);

  // Comes last, once the link is closed.
  void leave();

 private:
  ExecutorSession(CommitLoop& loop, ConnectedExecutors& executors, LinkPtr link,
                  ReportedCluster cluster)
      : loop_(loop), executors_(executors), link_(std::move(link)), cluster_(std::move(cluster)) {}

  [[nodiscard]] Status handle(const v1::ExecutorMessage& message, std::size_t log_tail_bytes);
  [[nodiscard]] Status take_nodes(const v1::NodeChanges& changes);
  [[nodiscard]] Status take_run_list(const v1::RunList& list);
  [[nodiscard]] Status take_growth_failure(const v1::GrowthFailure& failure);
  [[nodiscard]] Status take_reports(const v1::ReportBatch& batch, std::size_t log_tail_bytes);
  void drop_ended_runs(RunListing& listing, const Engine& engine);
  [[nodiscard]] Status record(const std::function<void(Ledger&, Time)>& use);

  CommitLoop& loop_;
  ConnectedExecutors& executors_;
  const LinkPtr link_;
  ReportedCluster cluster_;
  bool has_listed_ = false;
  absl::flat_hash_set<RunId> ended_;
};

}  // namespace berth::server
