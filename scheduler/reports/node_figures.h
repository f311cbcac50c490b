#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "scheduler/reports/node_walk.h"
#include "scheduler/surveys.h"

// What is held and free on one node. Every table sums these, so that none can disagree.

namespace berth::scheduler {

struct NodeFigures {
  // Claims are left out: they are promises, and may overlap the runs that they wait for.
  Amounts held;
  std::uint32_t runs = 0;
  // A job could be placed on it now.
  bool is_open = false;
  // Zero unless it is open. What is claimed is not free.
  Amounts free;
  // The part of that which a reservation keeps idle.
  Amounts reserved;
  Amount free_whole_gpus = 0;
};

[[nodiscard]] NodeFigures figures_of(const SurveyParts& parts, const Node& node);
// Its executor has gone, and is not expected back at once.
[[nodiscard]] bool is_disconnected(const Capacity& capacity, const Cluster& cluster);
[[nodiscard]] bool is_selected(std::span<const Expression> selector, const Node& node);
[[nodiscard]] RunPhase phase_of(const Allocation& run);
[[nodiscard]] Time start_of_limit(const Run& run);
// Time::max() if the job has no time limit.
[[nodiscard]] Time end_of_limit(const Job& job, const Run& run);

// The rest require a node that has not gone.

[[nodiscard]] inline bool limits_pods(const Node& node) {
  return node.allocatable[nodedb::pods_slot] != nodedb::boundless;
}
[[nodiscard]] std::optional<Sickness> sickness_of(const SurveyParts& parts, const Node& node);
[[nodiscard]] NodeStanding node_standing(const SurveyParts& parts, const Node& node);
[[nodiscard]] NodeDetails node_details(const SurveyParts& parts, const Node& node);

template <typename Number>
[[nodiscard]] NamedAmounts<Number> named(const Capacity& capacity, nodedb::Dense<Number> amounts,
                                         bool with_pods) {
  if (!with_pods) amounts.set(nodedb::pods_slot, 0);
  return capacity.fleet().slots().to_named(amounts);
}

}  // namespace berth::scheduler
