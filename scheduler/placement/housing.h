#pragma once

#include <optional>
#include <span>
#include <vector>

#include "scheduler/state/pool.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// Whether pods fit one node together, where amounts alone cannot say: parts of GPUs must lie on
// devices, and members may avoid each other. Gives each pod's shared GPU, in the order given.
//
// The search gives up, as if they did not fit, only on dozens of unlike parts that nearly do.
[[nodiscard]] std::optional<std::vector<SharedGpu>> house(const Room& room,
                                                          std::span<const Need* const> pods,
                                                          WorkMeter& work);

}  // namespace berth::scheduler
