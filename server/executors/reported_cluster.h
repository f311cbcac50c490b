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

  // A node that cannot be read is logged and left out.
  void put(const executorapi::NodeInfo& node, GpuSharing sharing = GpuSharing::none,
           std::vector<NodeProblem> problems = {});
  void apply(const v1::NodeChanges& changes);

  // Writes the parts that differ from the repository. Calls `then` once the engine has them, on
  // the commit loop's thread. Wait for that before storing again.
  [[nodiscard]] Status store(CommitLoop& loop, Waiter then);

 private:
  ReportedCluster(ExecutorShape terms, std::string pool)
      : terms_(std::move(terms)), fallback_pool_(std::move(pool)) {}

  void put(const v1::RuntimeClasses& classes);
  void remove(const std::string& node);
  [[nodiscard]] store::ExecutorEdit difference_from(const ExecutorRecord& stored);

  // Without nodes.
  ExecutorShape terms_;
  std::string fallback_pool_;
  std::map<std::string, NodeShape> nodes_;
  NodeConditions conditions_;
  bool shape_may_differ_ = true;
  // The last message said that another follows.
  bool continued_ = false;
};

}  // namespace berth::server
