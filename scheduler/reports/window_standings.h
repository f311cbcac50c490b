#pragma once

#include <vector>

#include "scheduler/state/runs.h"

namespace berth::scheduler {

[[nodiscard]] std::vector<WindowStanding> window_standings(const jobdb::JobDb& jobs,
                                                           const Capacity& capacity,
                                                           const Runs& runs);

}  // namespace berth::scheduler
