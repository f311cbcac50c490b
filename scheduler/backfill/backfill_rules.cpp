#include "scheduler/backfill/backfill_rules.h"

namespace berth::scheduler {

ReservedAccess BackfillRules::access_of(const Candidate& candidate,
                                        const PoolOption& option) const {
  const Reservation* reservation = reservations_.in(*option.host);
  if (reservation == nullptr || ends_in_time(candidate.expected_seconds, *reservation)) {
    return ReservedAccess::free;
  }
  if (option.rank() > reservation->rules().priority) return ReservedAccess::free;
  // A job that never preempts could not take back what it lends.
  const ReservedAccess lent =
      reservation->charge.may_preempt ? ReservedAccess::must_yield : ReservedAccess::barred;
  if (option.is_guest) return lent;
  if (candidate.job == reservation->job) return ReservedAccess::free;
  // Were the reserved job to start, this one could preempt it at once.
  if (reservation->rules().preemptible && has_better_claim(candidate, *reservation)) {
    return ReservedAccess::free;
  }
  return candidate.verdict->rules().preemptible ? lent : ReservedAccess::barred;
}

bool BackfillRules::may_have_access(const Pool& pool, const LeastNeeds& needs) const {
  const Reservation* reservation = reservations_.in(pool);
  return reservation != nullptr && (needs.preemptible || reservation->rules().preemptible ||
                                    needs.top_priority > reservation->rules().priority ||
                                    ends_in_time(needs.shortest_seconds, *reservation));
}

bool BackfillRules::has_better_claim(const Candidate& candidate,
                                     const Reservation& reservation) const {
  const Pool& pool = *reservation.pool;
  return &candidate.queue != reservation.queue && !pool.config.disable_fairshare_scheduling &&
         candidate.verdict->rules().priority >= reservation.rules().priority &&
         shares_.prospect(pool, candidate.queue, candidate.charge().total).standing <
             standing_of(reservation);
}

bool BackfillRules::is_entitled_to_stay(const Allocation& run, const Charge& of_its_gang,
                                        const Reservation& reservation) const {
  const Pool& pool = *reservation.pool;
  return reservation.rules().preemptible && !pool.config.disable_fairshare_scheduling &&
         run.pool == &pool && run.queue != reservation.queue &&
         run.rank() >= reservation.rules().priority &&
         shares_.standing_of_run(pool, *run.queue, of_its_gang.total) < standing_of(reservation);
}

std::optional<Time> BackfillRules::promise_of(const Reservation& reservation) const {
  const ReservedNodes& nodes = reservation.nodes;
  if (nodes.by_id.empty() || reservation.is_partial || !is_known(nodes.horizon))
    return std::nullopt;
  return std::max(nodes.horizon, capacity_.now());
}

bool BackfillRules::ends_in_time(std::uint32_t seconds, const Reservation& reservation) const {
  const Time horizon = reservation.nodes.horizon;
  return is_known(horizon) && expected_end(capacity_.now(), seconds) <= horizon;
}

Standing BackfillRules::standing_of(const Reservation& reservation) const {
  return shares_.prospect(*reservation.pool, *reservation.queue, reservation.charge.total).standing;
}

}  // namespace berth::scheduler
