#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "scheduler/backfill/reserver.h"
#include "scheduler/decision/lane_filter.h"
#include "scheduler/decision/search_budget.h"
#include "scheduler/queueing/turn_order.h"

namespace berth::scheduler {

// What one round has used up, and learnt.
struct RoundProgress {
  struct OfPool {
    Work work = 0;
    // For maximumResourceFractionToSchedule.
    Totals handed_out;
  };

  static constexpr std::uint64_t usual_placements = 10'000;

  std::uint64_t most_placements = usual_placements;
  std::uint64_t placements = 0;
  // What those cost. The work that came to nothing is the search budget's.
  Work work = 0;
  Work work_for_reservations = 0;
  ById<OfPool> pools;
  // When a rate limit or a pause that held a job back next ends.
  Time retry_at = Time::max();
  // The pools whose searches go on in the next round, rather than in this one's next sweep.
  absl::flat_hash_set<const Pool*> unfinished;

  void wake_by(Time time) { retry_at = std::min(retry_at, time); }

  // The budget keeps a round, and so the wait of every call and lease behind it, short.
  [[nodiscard]] bool is_spent() const { return placements >= most_placements || work >= 1'000'000; }
};

// One look at one pool: gives its lanes their turns, and puts what they get into the plan. A pool
// with work left over is due again.
class PoolPass {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    const Demand& demand;
    const Reservations& reservations;
    ChangeTracker& changes;
    ShareTree& shares;
    Lines& lines;
    const Decider::Parts& rules;
    const Decider& decider;
    Reserver& reserver;
    LimitReserver& limit_reserver;
    Plan& plan;
    WorkMeter& work;
  };

  PoolPass(const Parts& parts, const Pool& pool, RoundProgress& round, SearchBudget& budget);

  void serve_home();
  void serve_guests();

 private:
  // Jobs that wait for a busy executor keep their places, but only this many are stepped over.
  static constexpr int most_busy_lanes = 200;

  // The rest of a line must not get ahead of a job that was only put off.
  static void move_on(TurnOrder& turns, WaitReason reason);

  // These are in pool_pass_reservations.cpp.

  // Returns false if there was no work left for it.
  [[nodiscard]] bool serve_reservations();
  // Serves the line up to the first job that lacks nothing but room, which gets a reservation.
  // With `only_more_urgent` it serves those that go before some reservation, and may take it over.
  void serve_in_order(bool only_more_urgent);
  void reserve_for_overdue_jobs();
  [[nodiscard]] std::vector<std::pair<JobId, const Lane*>> list_overdue_jobs();
  // Serves the lane's first job, and reserves what it lacks if that is to be had.
  [[nodiscard]] WaitReason serve_or_reserve(Lane& lane);
  void try_to_reserve_limit(const Lane& lane, WaitReason reason);
  // Both give null if the job gets none.
  const Reservation* try_to_reserve(const Lane& lane);
  const Reservation* reserve(const Lane& lane, JobId job, const Reserver::Displaces& displaces);
  [[nodiscard]] bool lacks_only_nodes(WaitReason reason) const;
  void serve_better_claims(JobId reserved);
  // Gives the job that has the reservation afterwards.
  [[nodiscard]] JobId hand_over_within_queue(const Reservation& reservation);
  void serve_reserved_job(const Reservation& reservation);
  [[nodiscard]] bool goes_before(const Lane& lane, const Reservation& other) const;
  // Leaves that job's reservation out of the count.
  [[nodiscard]] bool has_reached_cap(const Lane& lane, JobId reserved_for) const;
  [[nodiscard]] bool may_reserve_limit(const Queue& queue, const LeastNeeds& needs);
  [[nodiscard]] bool may_reserve_nodes(const Queue& queue, const LeastNeeds& needs);

  // Serves the lanes that have room or may preempt, and looks at few others. Those for nodes that
  // no reserved job could use get reservations of their own on the way.
  void backfill();

  [[nodiscard]] WaitReason serve_first(Lane& lane);
  WaitReason serve(Lane& lane, Job& job, const PoolOption& option);
  [[nodiscard]] Decision decide_for_reserved_job(const Reservation& reservation,
                                                 const Candidate& candidate,
                                                 const PoolOption& option);
  [[nodiscard]] Decision decide_within_budget(const Lane& lane, const Candidate& candidate,
                                              const PoolOption& option);
  // `began_at` is the meter's total before the decision.
  void start(Job& job, const Candidate& candidate, const PoolOption& option,
             const Decision& decision, Work began_at);
  // The job is stepped over for now, as for a busy executor, and the pool is looked at again.
  WaitReason put_off();
  WaitReason cut_short(const Queue& queue);

  [[nodiscard]] TurnOrder turns_of(TurnOrder::Filter filter) const;
  // Deferred ones do not count.
  [[nodiscard]] bool has_reservations() const {
    return !std::ranges::all_of(parts_.reservations.in(pool_), &Reservation::is_deferred);
  }
  [[nodiscard]] Job* find_reserved_elsewhere(const Lane& lane) const;
  [[nodiscard]] const Fractions* find_round_fractions() const;
  [[nodiscard]] bool has_budget();

  const Parts& parts_;
  const Pool& pool_;
  RoundProgress& round_;
  SearchBudget& budget_;
  const SchedulingConfig& config_;
  const Fractions* const round_fractions_;
  LaneFilter filter_;
  int busy_lanes_ = 0;
  // Lanes that were looked at only to reserve something for them, and got nothing.
  int lanes_in_vain_ = 0;
  absl::InlinedVector<JobId, 2> newly_reserved_;
};

}  // namespace berth::scheduler
