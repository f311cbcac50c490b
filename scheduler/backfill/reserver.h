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
    const Caps& caps;
    const NodeFinder& nodes;
    const BackfillRules& rules;
    const EarliestFitFinder& earliest;
    Plan& plan;
    WorkMeter& work;
  };

  explicit Reserver(const Parts& parts) : parts_(parts) {}

  using Displaces = std::function<bool(const Reservation&)>;
  // Gives the job a reservation and chooses its nodes. Of those for the same nodes, it takes the
  // place of any that it `displaces`, and leaves their nodes to the others. Returns false if no
  // nodes can be found.
  [[nodiscard]] bool reserve(const Pool& pool, const Candidate& candidate,
                             const Displaces& displaces);
  // Whether it would fit now if all runs had ended.
  [[nodiscard]] bool has_open_nodes(const Pool& pool, const Candidate& candidate) const;
  // Whether it could have the nodes of that reservation, as far as is known.
  [[nodiscard]] bool may_take_over(const Reservation& reservation, const Candidate& candidate);
  // The nodes are left to the next `renew`.
  void hand_over(const Reservation& reservation, const Candidate& candidate);
  // Chooses the nodes again if they have failed or are worth improving, and withholds their room.
  // Gives the reservation up if there are none to be had.
  void renew(const Reservation& reservation);

  struct AwaitingGang {
    const Pool* pool = nullptr;
    const Lane* lane = nullptr;
    JobId job;
    AwaitedNodes nodes;
  };
  // Lets those of these that the pool is too small for hold the nodes that have come, and no
  // others.
  void await_nodes(std::span<const AwaitingGang> gangs);

  // Also wakes the other pools, where it may have kept part of a cap or its job's one reservation.
  void give_up(const Reservation& reservation);

  // Gives up the pool's reservations whose jobs have left the line or lost the pool, and brings the
  // others' verdicts up to date. The rest needs that to have been done.
  void check(const Pool& pool);
  [[nodiscard]] Lane& lane_of(const Reservation& reservation) const {
    return *parts_.lines.lane_of(*parts_.jobs.find(reservation.job));
  }
  // The jobs of the pool's reservations, oldest first, for a caller that changes those.
  [[nodiscard]] absl::InlinedVector<JobId, 2> list_jobs(const Pool& pool) const;
  // What a new reservation could have, or the one given.
  [[nodiscard]] Territory territory_in(const Pool& pool, const Reservation* own = nullptr) const;
  void let_entitled_runs_stay(const Reservation& reservation);
  // Chooses all nodes anew if any has changed. Call it before the fleet's garbage goes.
  void follow_fleet();
  [[nodiscard]] bool nodes_hold(const Reservation& reservation) const;

 private:
  // Null only for a gang that awaits nodes.
  [[nodiscard]] const PoolOption* find_home(const Reservation& reservation) const {
    return lane_of(reservation).verdict().home_in(*reservation.pool);
  }
  void leave_to(const Reservation& older, Territory& territory) const;
  [[nodiscard]] bool competes(const Reservation& other, const Candidate& candidate) const;
  // Whether a cap is too small for it beside the reservations whose time it would reach into.
  [[nodiscard]] bool overbooks_cap(const Reservation& reservation) const;
  // Beside the pool's reservations that it does not displace.
  [[nodiscard]] bool may_find_nodes(const Pool& pool, const Candidate& candidate,
                                    ReservationSet displaced);
  // All that it depends on whether nodes can be found, apart from the job's time limit.
  [[nodiscard]] decltype(FitMemory::unreservable_under) circumstances(
      const Pool& pool, const Candidate& candidate, ReservationSet displaced) const;
  void note_unreservable(const Pool& pool, const Candidate& candidate, ReservationSet displaced);
  [[nodiscard]] bool choose_nodes(const Reservation& reservation);
  void improve_nodes(const Reservation& reservation);
  // Leaves it without nodes.
  [[nodiscard]] std::optional<ReservedNodes> find_nodes(const Reservation& reservation);
  void hold_new_nodes(const Reservation& reservation);
  // For a gang whose nodes have gone, as idle ones of a template do. False if none could be added.
  [[nodiscard]] bool fall_back_on_growth(const Reservation& reservation);

  const Parts parts_;
  nodedb::Fleet::Revision followed_ = 0;
  std::uint64_t followed_window_edits_ = 0;
};

}  // namespace berth::scheduler
