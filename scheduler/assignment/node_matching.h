#pragma once

#include <optional>

#include "scheduler/assignment/verdict.h"
#include "scheduler/state/capacity/capacity.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

struct Match {
  // The first that no node suits.
  std::optional<std::size_t> kind_without_nodes;
  // It was given up, and says nothing.
  bool is_too_costly = false;

  [[nodiscard]] bool is_complete() const { return !kind_without_nodes && !is_too_costly; }
};

// Finds the host's nodes for each kind of the verdict's pods and, if that is complete, makes them
// the option's members.
[[nodiscard]] Match match_nodes(const Capacity& capacity, const Verdict& verdict,
                                PoolOption& option, bool avoid_tried_nodes, WorkMeter& work);

// Gives each selector that some member avoids a bit.
void mark_spreading(const PodGroup& group, std::span<Kind> kinds);

}  // namespace berth::scheduler
