#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/placement/members.h"
#include "scheduler/state/runs/allocation.h"

namespace berth::scheduler {

// One way for a job or gang to run in a pool: at home, or as a guest.
struct PoolOption {
  // The pool that is charged, and the pool of the nodes.
  const Pool* pool = nullptr;
  const Pool* host = nullptr;
  bool is_guest = false;
  std::int32_t priority = 0;
  std::vector<Toleration> tolerations;
  Members members;
  // For unlike members, how they fit the empty nodes. Every later search may fall back on it, so
  // none gives up on a pool that is idle.
  Bindings proof;
  // Some member likes some of its nodes better than others.
  bool prefers_nodes = false;
  // For a gang that prefers a topology level: the same option, were that level required.
  std::shared_ptr<const PoolOption> in_preferred_domain;
  // Its place among all the options of its verdict.
  std::uint32_t index = 0;

  [[nodiscard]] Rank rank() const { return rank_of(priority, pool != host); }
};

}  // namespace berth::scheduler
