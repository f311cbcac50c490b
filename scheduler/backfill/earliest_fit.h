#pragma once

#include <limits>

#include "scheduler/placement/room_tally.h"
#include "scheduler/state/reservations.h"

namespace berth::scheduler {

struct EarliestFit {
  Packing packing;
  // When the last run in its way is expected to end. In the past if none is in its way.
  Time at;
  // Nodes and runs looked at.
  std::uint64_t steps = 0;
};

// Where and when a job first has room, as runs end in their expected order and nothing starts.
// Reservations and forecasts both ask here.
class EarliestFitFinder {
 public:
  EarliestFitFinder(const Capacity& capacity, const Runs& runs, WorkMeter& work)
      : capacity_(capacity), runs_(runs), work_(work) {}

  // The host's nodes must withhold nothing. Runs that yield to `own` count as gone. Past
  // `most_steps` the answer is unknown.
  [[nodiscard]] EarliestFit find(
      const PoolOption& option, const Charge& charge, const Reservation* own,
      std::uint64_t most_steps = std::numeric_limits<std::uint64_t>::max()) const;

 private:
  const Capacity& capacity_;
  const Runs& runs_;
  WorkMeter& work_;
};

}  // namespace berth::scheduler
