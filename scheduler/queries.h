#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "scheduler/answers.h"
#include "scheduler/world.h"

// Questions about jobs that were never submitted.

namespace berth::scheduler {

[[nodiscard]] std::vector<PoolAssignment> assign_unsubmitted(World& world, std::string_view queue,
                                                             std::span<const JobTraits> jobs);

// Places the jobs one after another, so that each sees the room that the last one took, and then
// undoes it all.
[[nodiscard]] std::vector<DryRunOutcome> rehearse(World& world, std::string_view queue,
                                                  std::span<const JobTraits> jobs);

}  // namespace berth::scheduler
