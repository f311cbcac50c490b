#pragma once

#include <map>
#include <optional>

#include "scheduler/state/runs/runs.h"

namespace berth::scheduler {

// What outlasts a run for a while: its room, until it has stopped, and a short run's penalty.
class Aftermath {
 public:
  Aftermath(const Capacity& capacity, Runs& runs, Usage& usage, ChangeTracker& changes)
      : capacity_(capacity), runs_(runs), usage_(usage), changes_(changes) {}

  void await_stop(RunId run);
  // Does nothing unless the run was short.
  void penalize(const Allocation& run);

  // Stops counting on the room of runs that take too long to stop, and lifts expired penalties.
  void expire();
  [[nodiscard]] std::optional<Time> next_wakeup() const;

 private:
  struct Penalty {
    Payer payer;
    Amounts charge;
  };

  const Capacity& capacity_;
  Runs& runs_;
  Usage& usage_;
  ChangeTracker& changes_;
  // By when they are overdue.
  absl::btree_set<std::pair<Time, RunId>> stops_;
  std::multimap<Time, Penalty> penalties_;
};

}  // namespace berth::scheduler
