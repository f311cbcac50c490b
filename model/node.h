#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/constraints.h"
#include "model/node_health.h"
#include "model/resources.h"
#include "model/time.h"

// What executors report, as the executor repository keeps it. One executor serves one cluster,
// and the two share a name.

namespace berth {

constexpr std::string_view pool_label = "armadaproject.io/pool";
constexpr std::string_view default_pool = "default";
// The memory of each of a node's GPUs, in MiB, as NVIDIA's feature discovery labels it.
constexpr std::string_view gpu_memory_label = "nvidia.com/gpu.memory";

struct NodeAddress {
  std::string executor;
  std::string node;

  auto operator<=>(const NodeAddress&) const = default;
};

// Who may have parts of one of a node's GPUs. The numbers are stored.
enum class GpuSharing : std::uint8_t {
  none = 0,
  // A ResourceClaim belongs to one namespace, and a device to one claim.
  within_namespace = 1,
  any = 2,
};

// What rarely changes about a node.
struct NodeShape {
  std::string name;
  std::string pool;
  // A node that gives no `pods` has no limit on them.
  ResourceList allocatable;
  Labels labels;
  // Without the taints that only mirror a cordon or a passing condition: see NodeCondition.
  std::vector<Taint> taints;
  GpuSharing gpu_sharing = GpuSharing::none;

  bool operator==(const NodeShape&) const = default;
};

// What often changes about a node. It can delay a job, but never rules one out.
struct NodeCondition {
  // The requests of pods that are not ours, their pod slots included, and devices out of order.
  ResourceList foreign_use;
  // Cordoned in Kubernetes, not ready, or under pressure.
  bool unschedulable = false;
  // Sorted by type.
  std::vector<NodeProblem> problems;

  bool operator==(const NodeCondition&) const = default;
};

// What Kubernetes adds to a pod that names the class.
struct RuntimeClass {
  ResourceList overhead;
  Labels node_selector;
  std::vector<Toleration> tolerations;

  bool operator==(const RuntimeClass&) const = default;
};

using RuntimeClasses = std::map<std::string, RuntimeClass, std::less<>>;

// A kind of node that a cluster's autoscaler can add.
struct NodeTemplate {
  // Its name is the template's. The nodes of its pool that have all its labels are of this kind.
  NodeShape node;
  std::uint32_t max_nodes = 0;
  // A request fails once no node has come for this long.
  Duration timeout = std::chrono::minutes(15);
  // After a failure, nothing is asked of the template for this long.
  Duration pause = std::chrono::minutes(10);

  bool operator==(const NodeTemplate&) const = default;
};

struct ExecutorShape {
  std::string name;
  // A job must request at least this much of each resource.
  ResourceList minimum_job_size;
  // The only namespaces that the executor may use. Empty allows all.
  std::vector<std::string> namespaces;
  // The most members that one gang may have here. Zero sets no limit.
  std::uint32_t max_pod_sets = 0;
  // Sorted by name.
  std::vector<NodeShape> nodes;
  // Absent if the executor does not say. Any name is then taken on trust.
  std::optional<RuntimeClasses> runtime_classes;
  // In the order in which they are tried.
  std::vector<NodeTemplate> node_templates;

  // Null if it has none of that name, or does not say.
  [[nodiscard]] const RuntimeClass* find_runtime_class(std::string_view wanted) const {
    if (wanted.empty() || !runtime_classes) return nullptr;
    const auto found = runtime_classes->find(wanted);
    return found == runtime_classes->end() ? nullptr : &found->second;
  }

  bool operator==(const ExecutorShape&) const = default;
};

// By node name. A node without an entry is schedulable and has no foreign pods.
using NodeConditions = std::map<std::string, NodeCondition, std::less<>>;

// One entry of the executor repository. The pointers are never null, and a part that has not
// changed keeps its pointer, so a refresh can skip it without looking inside.
struct ExecutorRecord {
  std::shared_ptr<const ExecutorShape> shape;
  std::shared_ptr<const NodeConditions> conditions;
  Time last_heard;
};

// An operator's order to start nothing new on a node or, if the node's name is empty, a cluster.
struct Cordon {
  NodeAddress address;
  std::string reason;
  std::string user;
};

}  // namespace berth
