#pragma once

#include <limits>

#include "scheduler/backfill/territory.h"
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

  struct Query {
    const PoolOption& option;
    const Charge& charge;
    // It must have ended before the maintenance of its nodes.
    std::uint32_t limit_seconds = 0;
    // Its nodes must withhold nothing, but for the reservations that it `passes`.
    Territory territory;
    // Runs that yield to it count as gone.
    const Reservation* own = nullptr;
    // Past these the answer is unknown.
    std::uint64_t most_steps = std::numeric_limits<std::uint64_t>::max();
    ReservationSet passes;
  };

  [[nodiscard]] EarliestFit find(const Query& query) const;

 private:
  [[nodiscard]] EarliestFit find(const Query& query, Time ends_by) const;

  const Capacity& capacity_;
  const Runs& runs_;
  WorkMeter& work_;
};

}  // namespace berth::scheduler
