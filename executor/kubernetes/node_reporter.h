#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "executor/gpus/dra_devices.h"
#include "executor/kubernetes/options.h"
#include "kube/object.h"

namespace berth::executor {

// A cluster's nodes, each with what the pods and claims that are not ours hold of it. Thread-safe.
class NodeReporter {
 public:
  explicit NodeReporter(const KubeOptions& options)
      : gpu_sharing_(options.gpu_sharing), dra_(options.dra_driver) {}

  void node_changed(kube::Value node);
  void node_removed(const std::string& uid);
  void foreign_pod_changed(kube::Value pod);
  void foreign_pod_removed(const std::string& uid);
  void slice_changed(kube::Value slice);
  void slice_removed(const std::string& uid);
  void foreign_claim_changed(kube::Value claim);
  void foreign_claim_removed(const std::string& uid);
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
  [[nodiscard]] NodeGpus gpus_of(const std::string& name) const;

 private:
  struct Devices {
    Amount most_seen = 0;
    // Since when the node has shown fewer.
    std::optional<Time> short_since;
  };
  struct KnownNode {
    std::string uid;
    // As the Node itself says.
    executorapi::NodeInfo info;
    bool is_ready = false;
    v1::NodeProblems problems;
    std::map<std::string, Devices> devices;
    bool has_gpu_plugin = false;
    std::optional<NodeGpus> hami_gpus;
    // As last reported.
    GpuSource gpu_source = GpuSource::device_plugin;
    std::int64_t gpu_memory_mib = 0;
  };
  struct ForeignPod {
    std::string node;
    ResourceList request;
    // By UUID. They are then left out of `request`.
    std::vector<std::string> hami_gpus;
    std::int64_t generation = 0;
  };

  static void remember_devices(KnownNode& node, executorapi::NodeInfo& info, Time now);
  [[nodiscard]] NodeGpus find_gpus(const std::string& name, const KnownNode& node) const;
  [[nodiscard]] NodeGpus find_dra_gpus(const std::string& name, const KnownNode& node) const;
  void report(const std::string& name, KnownNode& node, v1::NodeChanges& changes);
  void count(const ForeignPod& pod, int sign);

  const std::optional<GpuSource> gpu_sharing_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, KnownNode> nodes_;
  absl::flat_hash_map<std::string, std::string> names_by_uid_;
  absl::flat_hash_map<std::string, ForeignPod> foreign_pods_;
  absl::flat_hash_map<std::string, ResourceTotals> foreign_use_;
  // By node and UUID, how many foreign pods have some of it.
  absl::flat_hash_map<std::pair<std::string, std::string>, int> foreign_hami_pods_;
  DraDevices dra_;
  std::set<std::string> changed_;
  // By UID.
  std::map<std::string, v1::RuntimeClasses::Class> runtime_classes_;
  bool runtime_classes_changed_ = false;
  bool reachable_ = true;
};

}  // namespace berth::executor
