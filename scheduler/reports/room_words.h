#pragma once

#include <string>

#include "scheduler/assignment/verdict.h"
#include "scheduler/state/capacity/capacity.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// What a job or gang needs and how much of it is free, reserved or not: "needs 8 GPUs; the most
// free on one node is 3".
[[nodiscard]] std::string word_lack_of_room(const Capacity& capacity, const Verdict& verdict,
                                            const PoolOption& option, Time ends_by,
                                            WorkMeter& work);

}  // namespace berth::scheduler
