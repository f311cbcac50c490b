#pragma once

#include <string_view>
#include <vector>

#include "scheduler/answers.h"
#include "scheduler/world.h"

// How things stand, for tables and metrics.

namespace berth::scheduler {

[[nodiscard]] std::vector<QueueStanding> queue_standings(World& world);
[[nodiscard]] std::vector<ClusterStanding> cluster_standings(World& world, Time now);
[[nodiscard]] std::vector<NodeStanding> node_standings(World& world, std::string_view executor,
                                                       std::string_view pool,
                                                       std::string_view name);
[[nodiscard]] std::vector<QueuedGroup> group_queued_jobs(World& world);
[[nodiscard]] std::vector<JobId> first_in_line(const Queue& queue, std::size_t count);

}  // namespace berth::scheduler
