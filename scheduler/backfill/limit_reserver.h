#pragma once

#include "scheduler/plan/plan.h"
#include "scheduler/sharing/budgets.h"

namespace berth::scheduler {

// Reserves caps, floating resources and unguaranteed room, as the reserver does nodes: the first
// job in line that lacks one is not passed for ever by smaller ones.
class LimitReserver {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    const Capacity& capacity;
    const Runs& runs;
    const Reservations& reservations;
    ChangeTracker& changes;
    Lines& lines;
    const Caps& caps;
    const Guarantees& guarantees;
    const Budgets& budgets;
    const NodeFinder& nodes;
    Plan& plan;
    WorkMeter& work;
  };

  explicit LimitReserver(const Parts& parts) : parts_(parts) {}

  // Gives the job those of the limits that it lacks which no job as urgent has. Returns whether
  // there were any.
  bool reserve(const Pool& pool, const Lane& lane, JobId job, bool is_overdue);
  // The first job of a lane for which nodes would be added.
  struct GrowingJob {
    const Pool* pool = nullptr;
    const Lane* lane = nullptr;
  };
  // Gives those that no node could take yet the caps that they lack, if they are ahead of the jobs
  // that have them. Takes back what it gave to any others.
  void reserve_for_growth(std::span<const GrowingJob> jobs);
  // Whether a job of that priority could be given it.
  [[nodiscard]] bool is_open(const LimitName& name, std::int32_t priority) const {
    const LimitReservation* other = parts_.reservations.limits().find(name);
    return other == nullptr || other->rules().priority < priority;
  }
  // Works out when the cap will have room for the job that it is reserved for.
  void look_ahead(const Cap& cap);
  // Gives up those of the pool whose jobs have left the line or could not start anyway, and hands
  // one over to a job that its owner has put ahead.
  void check(const Pool& pool);

 private:
  [[nodiscard]] bool is_ahead_of(const LimitReservation& other, const Lane& lane) const;
  [[nodiscard]] bool could_start(const Pool& pool, const Candidate& candidate) const;
  [[nodiscard]] absl::InlinedVector<LimitName, 2> list_lacking(const Pool& pool,
                                                               const Candidate& candidate) const;
  [[nodiscard]] std::optional<LimitReservation> find_successor(const LimitName& name,
                                                               const LimitReservation& reservation,
                                                               const Lane& lane) const;

  const Parts parts_;
};

}  // namespace berth::scheduler
