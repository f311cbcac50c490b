#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "scheduler/queueing/lane.h"

// A queue's line as its users think of it: job by job.

namespace berth::scheduler {

struct JobInLine {
  Position position;
  const Lane* lane = nullptr;
};

// The first jobs and gangs of the lanes that `counts`.
[[nodiscard]] std::vector<JobInLine> first_in_line(const LaneTree& line, std::size_t count,
                                                   const std::function<bool(const Lane&)>& counts);

// The jobs before `position` that fit the pool.
[[nodiscard]] std::uint64_t count_ahead(const LaneTree& line, const Position& position,
                                        const Pool& pool);

}  // namespace berth::scheduler
