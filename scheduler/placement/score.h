#pragma once

#include "scheduler/state/pool.h"

namespace berth::scheduler {

// Which of two nodes that could take a job is the better one. The indexes only offer candidates;
// every choice among them is made here.
//
// Best fit: the fewest GPUs left, then CPUs, then memory, and then the node first seen.
[[nodiscard]] inline bool scores_better(const Node& a, const Node& b) {
  return nodedb::is_tighter(a.free, b.free) || (!nodedb::is_tighter(b.free, a.free) && a.id < b.id);
}

}  // namespace berth::scheduler
