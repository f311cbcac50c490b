#pragma once

#include <map>
#include <string>

#include "berth/v1/executors.pb.h"
#include "server/core/commit_loop.h"

namespace berth::server {

// An executor's nodes as it last reported them, on their way to the executor repository.
class ReportedCluster {
 public:
  [[nodiscard]] static Result<ReportedCluster> from(const v1::Hello& hello);

  // A node that cannot be read is logged and left out, which gives false.
  bool put(const executorapi::NodeInfo& node, GpuSharing sharing = GpuSharing::none,
           std::vector<NodeProblem> problems = {});
  void remove(const std::string& node);
  void apply(const v1::NodeChanges& changes);
  // Whether the two had the same hello.
  [[nodiscard]] bool has_terms_of(const ReportedCluster& other) const {
    return terms_ == other.terms_ && fallback_pool_ == other.fallback_pool_;
  }

  // Writes the parts that differ from the repository. Calls `then` once the engine has them, on
  // the commit loop's thread. Wait for that before storing again.
  [[nodiscard]] Status store(CommitLoop& loop, Waiter then);
  // The same in two steps.
  [[nodiscard]] Result<store::ExecutorEdit> find_edit(CommitLoop& loop);
  [[nodiscard]] Status store(CommitLoop& loop, store::ExecutorEdit edit, Waiter then) const;

 private:
  ReportedCluster(ExecutorShape terms, std::string pool)
      : terms_(std::move(terms)), fallback_pool_(std::move(pool)) {}

  void put(const v1::RuntimeClasses& classes);
  [[nodiscard]] store::ExecutorEdit difference_from(const ExecutorRecord& stored);

  // Without nodes.
  ExecutorShape terms_;
  std::string fallback_pool_;
  std::map<std::string, NodeShape> nodes_;
  NodeConditions conditions_;
  // What the repository held when the shape was last found equal to it. Null after a change.
  std::shared_ptr<const ExecutorShape> equal_to_;
  // The last message said that another follows.
  bool continued_ = false;
};

}  // namespace berth::server
