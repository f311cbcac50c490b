#pragma once

#include <optional>

#include "scheduler/state/reservations/reservations.h"
#include "scheduler/state/runs/run_history.h"

namespace berth::scheduler {

// Gives a run that outlives its guessed length a longer one, so that no reservation goes on waiting
// for a time that has passed. Nothing here ends a run.
class Overruns {
 public:
  struct Parts {
    const jobdb::JobDb& jobs;
    const Capacity& capacity;
    Runs& runs;
    const Reservations& reservations;
    const RunHistory& history;
    ChangeTracker& changes;
  };

  explicit Overruns(const Parts& parts) : parts_(parts) {}

  // Takes a step.
  void extend();
  [[nodiscard]] std::optional<Time> next_wakeup() const;

 private:
  // The first that has not been looked at. Null if there is none.
  [[nodiscard]] const Ending* find_next(const Pool& pool) const;

  const Parts parts_;
  // For each pool, the last ending that has been looked at.
  ById<Ending> seen_;
};

}  // namespace berth::scheduler
