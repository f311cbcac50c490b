#pragma once

#include "scheduler/backfill/backfill_rules.h"
#include "scheduler/backfill/earliest_fit.h"
#include "scheduler/plan/plan.h"

namespace berth::scheduler {

// Makes reservations, and keeps their nodes well chosen as runs end.
class Reserver {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    const Capacity& capacity;
    const Runs& runs;
    const Reservations& reservations;
    ChangeTracker& changes;
    Lines& lines;
    const BackfillRules& rules;
    const EarliestFitFinder& earliest;
    Plan& plan;
    const WorkMeter& work;
  };

  explicit Reserver(const Parts& parts) : parts_(parts) {}

  // Gives the job the pool's reservation in place of any other, and chooses its nodes. Returns
  // false, leaving the pool with none, if no nodes can be found.
  [[nodiscard]] bool reserve(const Pool& pool, const Candidate& candidate);
  // The same, but the nodes are left to the next `renew`.
  void hand_over(const Pool& pool, const Candidate& candidate);
  // Chooses the nodes again if they have failed or are worth improving, and withholds their room.
  // Gives the reservation up if there are none to be had.
  void renew(const Pool& pool);
  // Also wakes the other pools, where it may have kept part of a cap or its job's one reservation.
  void give_up(const Pool& pool);

  // The lane of the pool's reserved job, with a current verdict. If that job has left the line or
  // lost the pool, this gives the reservation up and returns null.
  Lane* check(const Pool& pool);
  void let_entitled_runs_stay(const Pool& pool);
  // Chooses all nodes anew if any has changed. Call it before the fleet's garbage goes.
  void follow_fleet();
  [[nodiscard]] bool nodes_hold(const Reservation& reservation) const;

 private:
  [[nodiscard]] bool choose_nodes(const Pool& pool, const PoolOption& home);

  const Parts parts_;
  nodedb::Fleet::Revision followed_ = 0;
};

}  // namespace berth::scheduler
