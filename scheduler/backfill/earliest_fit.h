#pragma once

#include <limits>

#include "scheduler/backfill/territory.h"
#include "scheduler/placement/room_tally.h"
#include "scheduler/state/reservations/reservations.h"

namespace berth::scheduler {

struct EarliestFit {
  Packing packing;
  // When the last run or maintenance in its way is expected to end. In the past if there is none.
  Time at;
  // Nodes and runs looked at.
  std::uint64_t steps = 0;
  bool follows_maintenance = false;
};

// Where and when a job first has room, as runs and maintenance end as expected and nothing starts.
// Reservations and forecasts both ask here.
class EarliestFitFinder {
 public:
  EarliestFitFinder(const Capacity& capacity, const Runs& runs, WorkMeter& work)
      : capacity_(capacity), runs_(runs), work_(work) {}

  struct Query {
    const PoolOption& option;
    const Charge& charge;
    // Its nodes must have no maintenance for that long.
    std::uint32_t limit_seconds = 0;
    // Within it, no room counts as withheld.
    Territory territory;
    // Runs that yield to it count as gone.
    const Reservation* own = nullptr;
    // Past these the answer is unknown.
    std::uint64_t most_steps = std::numeric_limits<std::uint64_t>::max();
    // Maintenance that is over by then is not waited for.
    Time not_before;
  };

  [[nodiscard]] EarliestFit find(const Query& query) const;

 private:
  class Search;

  // What maintenance leaves to a job that starts at one time.
  struct Opening {
    bool may_suffice = true;
    // The first and the last time at which more nodes open to it.
    Time next = Time::max();
    Time last;
  };

  [[nodiscard]] Opening look_at_windows(const Query& query, Time start) const;

  const Capacity& capacity_;
  const Runs& runs_;
  WorkMeter& work_;
};

}  // namespace berth::scheduler
