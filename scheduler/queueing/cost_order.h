#pragma once

#include <cstdint>

#include "scheduler/assignment/verdict.h"

// Cheapest first, with ageing. A job stands in line as if it had been submitted later than it was,
// by a delay that grows with its expected cost but stays below maxOvertaking. Waiting therefore
// moves nobody, so a line is never sorted anew, and each job has only so many ahead of it.

namespace berth::scheduler {

// Zero unless the order is cheapest first.
[[nodiscard]] std::uint32_t delay_seconds(const SchedulingConfig& config, const Verdict& verdict,
                                          std::uint32_t expected_seconds);

// Whether a job that has come to stand ahead of this one may take its reservation.
[[nodiscard]] bool yields_to_cheaper(const SchedulingConfig& config, JobId job, Time now);

}  // namespace berth::scheduler
