#pragma once

#include <map>
#include <mutex>
#include <optional>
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
  // From then on, changes say what classes there are, even if there is none.
  void expect_runtime_classes();
  void runtime_class_changed(kube::Value given);
  void runtime_class_removed(const std::string& uid);
  // While the API server is out of reach, no node takes work.
  void set_reachable(bool reachable);

  [[nodiscard]] v1::NodeChanges take_changes();
  [[nodiscard]] bool has_node(const std::string& name) const;
  [[nodiscard]] bool is_ready(const std::string& name) const;
  // Empty if the node lacks that label. An unknown node is taken to have its name there.
  [[nodiscard]] std::string hostname_of(const std::string& name) const;

 private:
  struct Devices {
    Amount most_seen = 0;
    // Since when the node has shown fewer.
    std::optional<Time> short_since;
  };
  struct KnownNode {
    std::string uid;
    executorapi::NodeInfo info;
    bool is_ready = false;
    std::map<std::string, Devices> devices;
  };
  struct ForeignPod {
    std::string node;
    ResourceList request;
    std::int64_t generation = 0;
  };

  static void remember_devices(KnownNode& node, Time now);
  void count(const ForeignPod& pod, int sign);

  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, KnownNode> nodes_;
  absl::flat_hash_map<std::string, std::string> names_by_uid_;
  absl::flat_hash_map<std::string, ForeignPod> foreign_pods_;
  absl::flat_hash_map<std::string, ResourceTotals> foreign_use_;
  std::set<std::string> changed_;
  // By UID.
  std::map<std::string, v1::RuntimeClasses::Class> runtime_classes_;
  bool runtime_classes_changed_ = false;
  bool reachable_ = true;
};

}  // namespace berth::executor
