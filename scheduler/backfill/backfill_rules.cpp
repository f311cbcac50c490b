#include "scheduler/backfill/backfill_rules.h"

namespace berth::scheduler {

ReservedAccess BackfillRules::access_of(const Candidate& candidate, const PoolOption& option,
                                        const Reservation& reservation) const {
  if (ends_in_time(seconds_to_pass(candidate, reservation), reservation)) {
    return ReservedAccess::free;
  }
  if (option.rank() > reservation.rules().priority) return ReservedAccess::free;
  // A job that never preempts could not take back what it lends.
  const ReservedAccess lent =
      reservation.charge.may_preempt ? ReservedAccess::must_yield : ReservedAccess::barred;
  if (option.is_guest) return lent;
  if (candidate.job == reservation.job ||
      shares_.guarantees().favour(candidate.payer(*option.pool), candidate.charge().total,
                                  reservation.payer(), reservation.charge.total)) {
    return ReservedAccess::free;
  }
  // Were the reserved job to start, this one could preempt it at once.
  if (reservation.rules().preemptible && has_better_claim(candidate, reservation)) {
    return ReservedAccess::free;
  }
  return candidate.verdict->rules().preemptible ? lent : ReservedAccess::barred;
}

ReservationSet BackfillRules::passed_by(const Candidate& candidate,
                                        const PoolOption& option) const {
  ReservationSet passed;
  for (const Reservation& reservation : reservations_.in(*option.host)) {
    if (access_of(candidate, option, reservation) == ReservedAccess::free)
      passed = passed.with(reservation.place);
  }
  return passed;
}

bool BackfillRules::may_have_access(const Pool& pool, const Queue& queue,
                                    const LeastNeeds& needs) const {
  return std::ranges::any_of(reservations_.in(pool), [&](const Reservation& reservation) {
    return needs.preemptible || reservation.rules().preemptible || queue.inherited.has_guarantees ||
           needs.top_priority > reservation.rules().priority ||
           ends_in_time(needs.shortest_seconds, reservation);
  });
}

bool BackfillRules::has_better_claim(const Candidate& candidate,
                                     const Reservation& reservation) const {
  const Pool& pool = *reservation.pool;
  if (&candidate.queue == reservation.queue || pool.config.disable_fairshare_scheduling ||
      candidate.verdict->rules().priority < reservation.rules().priority) {
    return false;
  }
  const auto standings_in = [&](const Contest& contest) {
    return std::pair(shares_.standing_against(contest, candidate.queue, *reservation.queue,
                                              candidate.charge().total),
                     standing_against(contest, reservation, candidate.queue));
  };
  const Contests& contests = shares_.contests(pool);
  auto standings = standings_in(contests.whole);
  if (standings == std::pair(Standing::within, Standing::within)) {
    const Contest* own_nodes = contests.find_part(candidate.verdict->in(pool)->groups);
    if (own_nodes != nullptr) standings = standings_in(*own_nodes);
  }
  return standings.first < standings.second;
}

// A department that has its share must still be able to divide it fairly among its teams.
bool BackfillRules::may_evict_beside(const Candidate& candidate,
                                     const Reservation& reservation) const {
  const Pool& pool = *reservation.pool;
  const Queue& queue = candidate.queue;
  return has_better_claim(candidate, reservation) ||
         (queue.lineage_apart_from(*reservation.queue).size() > 1 &&
          candidate.verdict->rules().priority >= reservation.rules().priority &&
          shares_.prospect(pool, queue, candidate.charge().total).standing != Standing::beyond &&
          standing_against(shares_.contests(pool).whole, reservation, queue) != Standing::within);
}

bool BackfillRules::is_entitled_to_stay(const Allocation& run, const Charge& of_its_gang,
                                        const Reservation& reservation) const {
  const Pool& pool = *reservation.pool;
  const Contest& whole = shares_.contests(pool).whole;
  Totals without_it;
  without_it.subtract(of_its_gang.total);
  return reservation.rules().preemptible && !pool.config.disable_fairshare_scheduling &&
         run.pool == &pool && run.queue != reservation.queue &&
         run.rank() >= reservation.rules().priority &&
         shares_.standing_against(whole, *run.queue, *reservation.queue, of_its_gang.total,
                                  without_it) < standing_against(whole, reservation, *run.queue);
}

std::optional<Time> BackfillRules::promise_of(const Reservation& reservation) const {
  const ReservedNodes& nodes = reservation.nodes;
  if (nodes.by_id.empty() || reservation.is_partial || !reservation.awaited.empty() ||
      !is_known(nodes.horizon))
    return std::nullopt;
  return std::max(nodes.horizon, capacity_.now());
}

std::uint32_t BackfillRules::seconds_to_pass(const Candidate& candidate,
                                             const Reservation& reservation) const {
  // A wrong guess could make a deferred job miss the gap between two windows, again and again.
  return !reservation.is_deferred() &&
                 reservations_.trust_guesses(*reservation.pool, capacity_.now())
             ? candidate.expected_seconds
             : candidate.limit_seconds;
}

bool BackfillRules::ends_in_time(std::uint32_t seconds, const Reservation& reservation) const {
  const Time horizon = reservation.nodes.horizon;
  return is_known(horizon) && expected_end(capacity_.now(), seconds) <= horizon;
}

Standing BackfillRules::standing_against(const Contest& contest, const Reservation& reservation,
                                         const Queue& rival) const {
  return shares_.standing_against(contest, *reservation.queue, rival, reservation.charge.total);
}

}  // namespace berth::scheduler
