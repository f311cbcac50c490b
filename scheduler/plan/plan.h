#pragma once

#include <functional>
#include <string>
#include <vector>

#include "scheduler/queueing/lines.h"
#include "scheduler/state/accounts/rate_limits.h"

namespace berth::scheduler {

struct Eviction {
  // A job, or a gang by its leader.
  Job* victim = nullptr;
  JobId for_job;
  // For the victim's owner.
  std::string grounds;
  // It is queued again, whether or not it asked for that.
  bool is_free = false;
  // The job needs its part of a cap, whether or not it needs its room.
  bool is_for_cap = false;
};

// What a claim holds to, beyond its nodes.
struct ClaimTerms {
  // It uses the room of this reservation, and is evicted when that job can start.
  const Reservation* yields_to = nullptr;
  Protection protection;
  // It evicts for a guarantee, which it may do once in an epoch.
  bool uses_guarantee = false;
};

// What has been decided, and nobody has been told. All that a round, a dry run or a forecast
// changes, it changes through here.
//
// A job that is bound gets a claim, and a victim counts as stopping, so each decision sees those
// before it. `commit` hands out what still stands: a placement that was taken back is never heard
// of, nor an eviction that proved needless. A job that has preempted keeps its claim, from round to
// round, until its victims have gone.
class Plan {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    Capacity& capacity;
    Runs& runs;
    Usage& usage;
    // What the victims of this round hold.
    Usage& evicted;
    Reservations& reservations;
    RateLimits& rate_limits;
    ChangeTracker& changes;
    const Caps& caps;
    Lines& lines;
    WorkMeter& work;
  };

  // What a commit does with its results. A victim's runs are live again when it is shown.
  struct Effects {
    std::function<void(const Eviction&)> preempt;
    std::function<void(Job& leader)> lease;
  };

  class Trial;

  explicit Plan(const Parts& parts) : parts_(parts) {}

  // Takes the room and the rate tokens, and takes the job out of its line.
  void bind(Job& leader, const Candidate& candidate, const PoolOption& option,
            const Bindings& bindings, const ClaimTerms& terms);
  // Frees the victim's queue of it, and counts its room as about to come free.
  void evict(Eviction eviction);
  // Gives back all that `bind` took. Does nothing if the job has no claim.
  void withdraw_claim(Job& member);
  // Returns the jobs that have lost their claims to their lanes. Not in the middle of a pass.
  void requeue_withdrawn();
  [[nodiscard]] bool has_withdrawn() const { return !withdrawn_.empty(); }

  const Reservation& reserve(const Pool& pool, const Candidate& candidate) {
    return parts_.reservations.open(candidate.payer(pool), candidate.job, candidate.charge(),
                                    candidate.limit_seconds, parts_.capacity.now());
  }
  void reserve_nodes(const Reservation& reservation, ReservedNodes nodes) {
    parts_.reservations.set_nodes(reservation, std::move(nodes));
  }
  void await_nodes(const Reservation& reservation, AwaitedNodes nodes) {
    parts_.reservations.set_awaited(reservation, std::move(nodes));
  }
  void withhold(const Reservation& reservation) { parts_.reservations.withhold(reservation); }
  void unreserve(const Reservation& reservation) { parts_.reservations.close(reservation); }
  [[nodiscard]] LimitReservations& reserved_limits() { return parts_.reservations.limits(); }
  // The candidate's line is not overdue again for a while.
  void note_served(const Candidate& candidate) {
    set(parts_.lines.last_served(candidate.queue, candidate.user), parts_.capacity.now());
  }
  // It need no longer yield to the reservation.
  void let_stay(const Allocation& backfilled);

  // Spares the victims whose room no claim needs after all, and preempts the others. Then leases
  // the claims whose room is there, and withdraws those that can no longer have it.
  void commit(const Effects& effects);

  // The leaders of the jobs with claims, oldest first. An entry may be out of date.
  [[nodiscard]] const std::vector<jobdb::Ticket>& claimants() const { return claimants_; }

 private:
  enum class Readiness : std::uint8_t { ready, waiting, impossible };

  // Each of these can be undone.
  Allocation& add(Allocation&& allocation);
  void release(Allocation& allocation);
  void remember(const Allocation& allocation);
  void join(Job& leader, JobShape& shape);
  void spend(const Queue& queue, std::int64_t jobs);
  void count_victim(const Allocation& run, const Eviction& eviction, int sign);

  template <typename Value>
  void set(Value& field, Value value) {
    on_discard([&field, before = field] { field = before; });
    field = value;
  }

  template <typename Undo>
  void on_discard(Undo undo) {
    if (undo_ != nullptr) undo_->emplace_back(std::move(undo));
  }

  [[nodiscard]] bool has_claim(const Job& job) const {
    return job.run != no_ref && parts_.runs[job.run].phase == Phase::claim;
  }
  void settle_evictions(const Effects& effects);
  void settle(Eviction& eviction, const Effects& effects);
  [[nodiscard]] const Job* find_needy_job(const Eviction& eviction) const;
  [[nodiscard]] const Job* find_job_in_need_of_cap(const Eviction& eviction) const;
  void settle_claims(const Effects& effects);
  [[nodiscard]] Readiness readiness_of(const Job& leader) const;
  [[nodiscard]] Readiness readiness_on(const Node& node, const Holding& needed) const;

  const Parts parts_;
  std::vector<jobdb::Ticket> claimants_;
  std::vector<jobdb::Ticket> withdrawn_;
  // Empty between rounds.
  std::vector<Eviction> evictions_;
  // Null unless there is a trial.
  std::vector<std::function<void()>>* undo_ = nullptr;
};

}  // namespace berth::scheduler
