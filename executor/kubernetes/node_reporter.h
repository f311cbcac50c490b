#pragma once

#include <mutex>
#include <set>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "executor/backend.h"
#include "kube/object.h"

namespace berth::executor {

// A cluster's nodes, each with what the pods that are not ours hold of it. Thread-safe.
class NodeReporter {
 public:
  void node_changed(kube::Value node);
  void node_removed(const std::string& uid);
  void foreign_pod_changed(kube::Value pod);
  void foreign_pod_removed(const std::string& uid);
  // While the API server is out of reach, no node takes work.
  void set_reachable(bool reachable);

  [[nodiscard]] v1::NodeChanges take_changes();
  [[nodiscard]] bool has_node(const std::string& name) const;
  // Empty if the node lacks that label. An unknown node is taken to have its name there.
  [[nodiscard]] std::string hostname_of(const std::string& name) const;

 private:
  struct KnownNode {
    std::string uid;
    executorapi::NodeInfo info;
  };
  struct ForeignPod {
    std::string node;
    ResourceList request;
    std::int64_t generation = 0;
  };

  void count(const ForeignPod& pod, int sign);

  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, KnownNode> nodes_;
  absl::flat_hash_map<std::string, std::string> names_by_uid_;
  absl::flat_hash_map<std::string, ForeignPod> foreign_pods_;
  absl::flat_hash_map<std::string, ResourceTotals> foreign_use_;
  std::set<std::string> changed_;
  bool reachable_ = true;
};

}  // namespace berth::executor
