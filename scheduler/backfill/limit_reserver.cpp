#include "scheduler/backfill/limit_reserver.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// Past these, nothing is known of when a cap comes free, and so no job passes by ending in time.
constexpr std::size_t most_endings_seen = 20'000;
constexpr std::size_t most_runs_awaited = 2000;
constexpr int most_lanes_ahead = 8;

}  // namespace

bool LimitReserver::could_start(const Pool& pool, const Candidate& candidate) const {
  const PoolOption* home = candidate.verdict->home_in(pool);
  const Queue& queue = candidate.queue;
  const Charge& charge = candidate.charge();
  return home != nullptr && !queue.is_cordoned() &&
         !parts_.budgets.find_spent(queue, charge.total) &&
         !parts_.caps.find_impossible(pool, queue, charge) &&
         (charge.job_class->rules.preemptible ||
          !parts_.guarantees.find_threatened(pool, queue, charge.total) ||
          parts_.guarantees.could_leave_room_for(pool, queue, charge.total)) &&
         parts_.nodes.fits_if_drained(candidate.request(*home, parts_.capacity.now())) ==
             Answer::yes;
}

absl::InlinedVector<LimitName, 2> LimitReserver::list_lacking(const Pool& pool,
                                                              const Candidate& candidate) const {
  const Payer payer = candidate.payer(pool);
  const Charge& charge = candidate.charge();
  absl::InlinedVector<LimitName, 2> names;
  const Time ends = expected_end(parts_.capacity.now(), candidate.limit_seconds);
  for (const Cap& cap : parts_.caps.list_reached(payer, charge, candidate.job, ends))
    names.push_back(cap.name());
  for (const Cap& cap : parts_.caps.list_held_up(payer, charge, candidate.job, Time::max())) {
    names.push_back(cap.name());
  }
  if (!charge.job_class->rules.preemptible &&
      (parts_.guarantees.find_threatened(pool, candidate.queue, charge.total) ||
       parts_.caps.find_threatened_later(payer, charge, candidate.job))) {
    names.push_back(LimitName::unguaranteed_room_of(pool));
  }
  return names;
}

bool LimitReserver::reserve(const Pool& pool, const Lane& lane, JobId job, bool is_overdue) {
  parts_.work.add(4);
  const Candidate candidate = candidate_of(lane, job);
  const std::int32_t priority = lane.verdict().rules().priority;
  const auto is_to_be_had = [&](const LimitName& name) {
    const LimitReservation* other = parts_.reservations.limits().find(name);
    return is_open(name, priority) ||
           (is_overdue && !other->is_overdue && other->rules().priority == priority);
  };
  auto names = list_lacking(pool, candidate);
  names.erase(std::remove_if(names.begin(), names.end(), std::not_fn(is_to_be_had)), names.end());
  if (names.empty() || !could_start(pool, candidate)) return false;
  for (const LimitName& name : names) {
    if (parts_.reservations.limits().find(name) != nullptr) parts_.changes.wake_all();
    parts_.plan.reserved_limits().open(
        name, {job, candidate.payer(pool), candidate.charge(), is_overdue});
  }
  return true;
}

bool LimitReserver::is_ahead_of(const LimitReservation& other, const Lane& lane) const {
  const Position own = lane.in_line(*lane.jobs.begin());
  const Job* job = parts_.jobs.find(other.job);
  const Lane* its_lane = job == nullptr ? nullptr : parts_.lines.lane_of(*job);
  if (its_lane == nullptr) return true;
  const std::int32_t priority = lane.verdict().rules().priority;
  if (priority != other.rules().priority) return priority > other.rules().priority;
  if (other.is_overdue) return false;
  if (&parts_.lines.of(*lane.queue, lane.user) ==
      &parts_.lines.of(*its_lane->queue, its_lane->user))
    return own < parts_.lines.position_of(*job, its_lane->verdict());
  return !other.is_for_growth && own.job < other.job;
}

void LimitReserver::reserve_for_growth(std::span<const GrowingJob> jobs) {
  LimitReservations& limits = parts_.plan.reserved_limits();
  absl::flat_hash_set<JobId> growing;
  for (const GrowingJob& each : jobs) growing.insert(each.lane->jobs.begin()->job);
  std::vector<LimitName> lapsed;
  for (const auto& [name, reservation] : limits.all()) {
    if (reservation.is_for_growth && !growing.contains(reservation.job)) lapsed.push_back(name);
  }
  for (const LimitName& name : lapsed) limits.close(name);
  if (!lapsed.empty()) parts_.changes.wake_all();

  for (const auto [pool, lane] : jobs) {
    parts_.work.add(4);
    const Candidate candidate = candidate_of(*lane, lane->jobs.begin()->job);
    if (parts_.caps.find_impossible(*pool, candidate.queue, candidate.charge()) ||
        could_start(*pool, candidate)) {
      continue;
    }
    for (const LimitName& name : list_lacking(*pool, candidate)) {
      const LimitReservation* other = limits.find(name);
      if (name.kind == LimitName::Kind::unguaranteed_room ||
          (other != nullptr && !is_ahead_of(*other, *lane))) {
        continue;
      }
      if (other != nullptr) parts_.changes.wake_all();
      limits.open(name, {.job = candidate.job,
                         .payer = candidate.payer(*pool),
                         .charge = candidate.charge(),
                         .is_for_growth = true});
    }
  }
}

void LimitReserver::look_ahead(const Cap& cap) {
  std::vector<Ending> endings;
  const Wide excess = cap.held + cap.reserved - cap.limit;
  for (const Pool* host : parts_.capacity.known_pools()) {
    Wide freed = 0;
    std::size_t seen = 0;
    if (cap.scope != Cap::Scope::all_pools && host != cap.on.pool) continue;
    for (const Ending& ending : parts_.runs.on(*host).endings) {
      if (freed >= excess || ++seen > most_endings_seen) break;
      const Allocation& run = parts_.runs[ending.allocation];
      if (run.phase == Phase::stopping || run.charge[cap.slot] == 0 ||
          !cap.counts(run.payer(), run.job_class))
        continue;
      freed += run.charge[cap.slot];
      endings.push_back(ending);
    }
    parts_.work.add(seen);
  }
  std::ranges::sort(endings);
  LimitReservation::Outlook outlook;
  Wide freed = 0;
  for (auto ending = endings.begin(); freed < excess; ++ending) {
    if (ending == endings.end() || outlook.leaving.size() == most_runs_awaited) {
      outlook = {.horizon = Time::max()};
      break;
    }
    freed += parts_.runs[ending->allocation].charge[cap.slot];
    outlook.horizon = ending->at;
    outlook.leaving.emplace_back(ending->allocation, ending->serial);
  }
  parts_.plan.reserved_limits().set_outlook(cap.name(), std::move(outlook));
}

std::optional<LimitReservation> LimitReserver::find_successor(const LimitName& name,
                                                              const LimitReservation& reservation,
                                                              const Lane& lane) const {
  const Pool& pool = *reservation.payer.pool;
  const Position first_peer =
      parts_.lines.position_of(*parts_.jobs.find(reservation.job), lane.verdict())
          .first_of_priority();
  const LaneTree& line = parts_.lines.of(*lane.queue, lane.user);
  const ListedLane* ahead = line.next(nullptr, {});
  for (int seen = 0; ahead != nullptr && ahead->first < first_peer && seen < most_lanes_ahead;
       ++seen, ahead = line.next(&ahead->first, {})) {
    parts_.work.add(4);
    const Candidate other = candidate_of(*ahead->lane, ahead->first.job);
    if (parts_.lines.is_current(*ahead->lane->shape) && could_start(pool, other) &&
        std::ranges::count(list_lacking(pool, other), name) > 0) {
      return LimitReservation{other.job, other.payer(pool), other.charge(), reservation.is_overdue};
    }
  }
  return std::nullopt;
}

void LimitReserver::check(const Pool& pool) {
  std::vector<std::pair<LimitName, std::optional<LimitReservation>>> changed;
  for (const auto& [name, reservation] : parts_.reservations.limits().all()) {
    if (reservation.payer.pool != &pool) continue;
    parts_.work.add(4);
    const Job* job = parts_.jobs.find(reservation.job);
    const Lane* lane = job == nullptr ? nullptr : parts_.lines.lane_of(*job);
    if (lane != nullptr && !parts_.lines.is_current(*lane->shape)) continue;
    if (lane == nullptr ||
        (reservation.is_for_growth ? pool.templates.empty()
                                   : !could_start(pool, candidate_of(*lane, job->id)))) {
      changed.emplace_back(name, std::nullopt);
    } else if (auto successor = find_successor(name, reservation, *lane)) {
      changed.emplace_back(name, std::move(successor));
    }
  }
  LimitReservations& limits = parts_.plan.reserved_limits();
  for (auto& [name, successor] : changed) {
    successor ? limits.open(name, *std::move(successor)) : limits.close(name);
  }
  if (!changed.empty()) parts_.changes.wake_all();
}

}  // namespace berth::scheduler
