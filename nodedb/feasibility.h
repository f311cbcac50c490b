#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "model/scheduling_key.h"
#include "nodedb/node.h"

// Whether a job could ever run on a node. Assignment, placement and explanation all ask here.

namespace berth::nodedb {

[[nodiscard]] inline bool shares_gpu(const SchedulingKey& key) {
  return key.gpu_memory > 0 || is_part_of_gpu(key.request.get(resource::gpu));
}

// What one pod asks of a node.
struct Requirements {
  const SchedulingKey& key;
  // The request with its pod slot, and without resources that belong to no node.
  const Amounts& need;
  // Tolerations beyond the key's, for a guest.
  std::span<const Toleration> extra_tolerations;
  std::uint32_t gang_size = 1;
  std::string_view uniformity_label;
  bool avoid_tried_nodes = false;
};

// In the order of testing, so a later kind means that the node came closer.
enum class MisfitKind : std::uint8_t {
  other_cluster,
  namespace_not_served,
  no_runtime_class,
  selector,
  affinity,
  runtime_selector,
  no_uniformity_label,
  no_topology_level,
  taint,
  cannot_share_gpus,
  too_little_gpu_memory,
  tried_before,
  below_minimum_size,
  gang_too_large,
  too_small,
};

struct Misfit {
  MisfitKind kind;
  // The label, taint key or resource at fault. It points into the key or the node's shape.
  std::string_view subject;
};

// Tests all but size, which is the only thing that differs between the nodes of a group.
[[nodiscard]] std::optional<Misfit> find_misfit(const Requirements& job, const Node& node);

// The node's PreferNoSchedule taints that the job does not tolerate.
[[nodiscard]] std::size_t count_soft_taints(const Requirements& job, const Node& node);

}  // namespace berth::nodedb
