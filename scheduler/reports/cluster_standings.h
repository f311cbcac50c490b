#pragma once

#include <string_view>
#include <vector>

#include "scheduler/answers.h"
#include "scheduler/placement/scoring/scorer.h"
#include "scheduler/state/runs.h"

// How the clusters and their nodes stand, for tables and metrics.

namespace berth::scheduler {

[[nodiscard]] std::vector<ClusterStanding> cluster_standings(const Capacity& capacity,
                                                             const Runs& runs, const Scorer& scorer,
                                                             Time now);
// An empty filter matches all.
[[nodiscard]] std::vector<NodeStanding> node_standings(const Capacity& capacity, const Runs& runs,
                                                       const Scorer& scorer,
                                                       std::string_view executor,
                                                       std::string_view pool,
                                                       std::string_view name);

}  // namespace berth::scheduler
