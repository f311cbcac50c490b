#pragma once

#include <optional>
#include <string>

#include "scheduler/world.h"

namespace berth::scheduler {

struct Forecast {
  std::optional<Time> start;
  // The job has the reservation, so only something more urgent can make it later.
  bool is_promise = false;
  std::string why_not;
};

// When a job that lacks only room would start, were every job to run until its deadline. For any
// but the reserved job this plays out the line in today's order, and is no promise.
[[nodiscard]] Forecast forecast_start(World& world, const Bid& bid, const Place& place,
                                      const Option& option);

}  // namespace berth::scheduler
