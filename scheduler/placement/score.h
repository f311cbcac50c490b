#pragma once

#include <algorithm>

#include "scheduler/state/pool.h"

namespace berth::scheduler {

// Which of two nodes that could take a job is the better one. The indexes only offer candidates;
// every choice among them is made here.
//
// Best fit: the fewest GPUs left, then CPUs, then memory, and then the node first seen. It goes by
// the room within the job's reach, as the indexes do, or the choice would depend on the grouping.
[[nodiscard]] inline bool scores_better(const Node& a, const Node& b,
                                        nodedb::Access access = nodedb::Access::reserved) {
  for (const Slot slot : {nodedb::gpu_slot, nodedb::cpu_slot, nodedb::memory_slot}) {
    const auto left_on = [&](const Node& node) {
      if (slot == nodedb::gpu_slot && !node.shared.empty()) {
        return std::max<Amount>(node.room(access).for_one_pod()[slot], 0);
      }
      const Amount withheld = access == nodedb::Access::open ? node.withheld.amounts[slot] : 0;
      return std::max<Amount>(node.free[slot] - withheld, 0);
    };
    if (left_on(a) != left_on(b)) return left_on(a) < left_on(b);
  }
  return a.id < b.id;
}

}  // namespace berth::scheduler
