#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "armada/executor_api.pb.h"
#include "server/executors/reported_cluster.h"

namespace berth::server {

// Armada's executor sends every node with every poll. This reads only those that have changed.
class PolledCluster {
 public:
  explicit PolledCluster(ReportedCluster without_nodes) : reported_(std::move(without_nodes)) {}

  // Brings the nodes up to date, and gives the poll's runs. It must not be used after a failure.
  [[nodiscard]] Result<RunListing> take(const executorapi::LeaseRequest& poll);
  [[nodiscard]] ReportedCluster& reported() { return reported_; }

 private:
  struct KnownNode {
    // The encoded fields that describe it.
    std::string fields;
    std::uint64_t poll = 0;
  };

  [[nodiscard]] bool take_node(std::string_view encoded, RunListing& listing);

  ReportedCluster reported_;
  absl::flat_hash_map<std::string, KnownNode> known_;
  std::uint64_t polls_ = 0;
};

}  // namespace berth::server
