#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "scheduler/answers.h"
#include "scheduler/decision.h"

namespace berth::scheduler {

[[nodiscard]] Explanation explain_job(World& world, Job& job);

// Puts a decision that does not start the job into words.
[[nodiscard]] PoolWait word_wait(World& world, const Bid& bid, const Option& option,
                                 const Decision& decision);

}  // namespace berth::scheduler
