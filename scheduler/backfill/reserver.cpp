#include "scheduler/backfill/reserver.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// Choosing nodes walks runs by their ends, which is long in a large pool. Nodes that still hold are
// improved on only once enough runs have ended to pay for that walk.
constexpr std::uint64_t free_steps = 2000;
constexpr std::uint64_t steps_per_release = 16;

}  // namespace

decltype(FitMemory::unreservable_under) Reserver::circumstances(const Pool& pool,
                                                                ReservationSet displaced) const {
  std::uint64_t staying = 0;
  std::uint64_t newest = 0;
  for (const Reservation& other : parts_.reservations.in(pool)) {
    if (displaced.has(other.place)) continue;
    ++staying;
    newest = other.serial;
  }
  const ChangeTracker::PoolChanges& changes = parts_.changes.of(pool);
  return {changes.conditions, staying, newest,
          parts_.capacity.maintenance().windows().empty() ? 0 : changes.releases};
}

void Reserver::note_unreservable(const Pool& pool, const Candidate& candidate,
                                 ReservationSet displaced) {
  FitMemory& memory = candidate.memory(*candidate.verdict->home_in(pool));
  memory.unreservable_under = circumstances(pool, displaced);
  memory.unreservable_from = parts_.capacity.maintenance().windows().empty()
                                 ? Time{}
                                 : expected_end({}, candidate.limit_seconds);
}

bool Reserver::may_find_nodes(const Pool& pool, const Candidate& candidate,
                              ReservationSet displaced) {
  const PoolOption& home = *candidate.verdict->home_in(pool);
  const FitMemory& memory = candidate.memory(home);
  if (memory.unreservable_under == circumstances(pool, displaced) &&
      memory.unreservable_from <= expected_end({}, candidate.limit_seconds)) {
    return false;
  }
  EarliestFitFinder::Query query{.option = home,
                                 .charge = candidate.charge(),
                                 .limit_seconds = candidate.limit_seconds,
                                 .passes = displaced};
  std::size_t staying = 0;
  for (const Reservation& other : parts_.reservations.in(pool)) {
    if (displaced.has(other.place)) continue;
    query.territory.leave_to(option_of(other).members);
    ++staying;
  }
  // No job loses its reservation to one that then gets none.
  const bool needs_proof =
      !displaced.empty() && (staying > 0 || !parts_.capacity.maintenance().windows().empty());
  if (staying < most_reservations_per_pool &&
      (staying == 0 || query.territory.has_node_for(home.members, parts_.work)) &&
      (!needs_proof || parts_.earliest.find(query).packing)) {
    return true;
  }
  note_unreservable(pool, candidate, displaced);
  return false;
}

bool Reserver::reserve(const Pool& pool, const Candidate& candidate, const Displaces& displaces) {
  const Members& members = candidate.verdict->home_in(pool)->members;
  ReservationSet displaced;
  for (const Reservation& other : parts_.reservations.in(pool)) {
    if (displaces(other) && share_nodes(members, option_of(other).members, parts_.work)) {
      displaced = displaced.with(other.place);
    }
  }
  if (!may_find_nodes(pool, candidate, displaced)) return false;
  for (const JobId job : list_jobs(pool)) {
    const Reservation& other = *parts_.reservations.of(job);
    if (displaced.has(other.place)) give_up(other);
  }
  const Reservation& made = parts_.plan.reserve(pool, candidate);
  if (!choose_nodes(made)) {
    parts_.plan.unreserve(made);
    note_unreservable(pool, candidate, {});
    return false;
  }
  // It may keep a part of the queue's cap that a less urgent reservation had counted on.
  for (const auto& [id, other] : parts_.reservations.all()) {
    const bool shares_cap =
        other.queue == &candidate.queue || other.queue->shares_caps_with(candidate.queue);
    if (shares_cap && other.pool != &pool) parts_.changes.wake(*other.pool);
  }
  return true;
}

bool Reserver::may_take_over(const Reservation& reservation, const Candidate& candidate) {
  const Pool& pool = *reservation.pool;
  return share_nodes(candidate.verdict->home_in(pool)->members, option_of(reservation).members,
                     parts_.work) &&
         may_find_nodes(pool, candidate, ReservationSet().with(reservation.place));
}

void Reserver::hand_over(const Reservation& reservation, const Candidate& candidate) {
  const Pool& pool = *reservation.pool;
  give_up(reservation);
  parts_.plan.reserve(pool, candidate);
}

void Reserver::renew(const Reservation& reservation) {
  const Pool& pool = *reservation.pool;
  const std::uint64_t releases = parts_.changes.of(pool).releases - reservation.nodes.chosen_at;
  const bool is_worth_improving =
      releases > 0 && reservation.nodes.cost <= free_steps + releases * steps_per_release;
  if (!is_worth_improving && nodes_hold(reservation)) return parts_.plan.withhold(reservation);
  if (choose_nodes(reservation)) return;
  const Candidate candidate = candidate_of(lane_of(reservation), reservation.job);
  give_up(reservation);
  note_unreservable(pool, candidate, {});
}

void Reserver::give_up(const Reservation& reservation) {
  const Pool& pool = *reservation.pool;
  parts_.plan.unreserve(reservation);
  for (const Pool& other : parts_.capacity.all_pools()) {
    if (&other != &pool) parts_.changes.wake(other);
  }
}

absl::InlinedVector<JobId, 2> Reserver::list_jobs(const Pool& pool) const {
  absl::InlinedVector<JobId, 2> jobs;
  for (const Reservation& reservation : parts_.reservations.in(pool))
    jobs.push_back(reservation.job);
  return jobs;
}

void Reserver::check(const Pool& pool) {
  for (const JobId id : list_jobs(pool)) {
    const Job* job = parts_.jobs.find(id);
    Lane* lane = job == nullptr ? nullptr : parts_.lines.lane_of(*job);
    if (lane != nullptr) parts_.lines.make_current(*lane->shape);
    if (lane == nullptr || lane->verdict().home_in(pool) == nullptr)
      give_up(*parts_.reservations.of(id));
  }
}

Territory Reserver::territory_in(const Pool& pool, const Reservation* own) const {
  Territory territory;
  for (const Reservation& older : parts_.reservations.in(pool)) {
    if (&older == own) break;
    territory.leave_to(option_of(older).members);
  }
  return territory;
}

void Reserver::let_entitled_runs_stay(const Reservation& reservation) {
  if (!reservation.rules().preemptible) return;
  for (const Ref ref : reservation.backfilled) {
    const Allocation& run = parts_.runs[ref];
    if (run.yields_to != reservation.serial || run.phase == Phase::stopping) continue;
    const Job& job = parts_.jobs[run.job];
    if (&parts_.jobs.leader(job) != &job ||
        !parts_.rules.is_entitled_to_stay(run, parts_.runs.charge_of(parts_.jobs, job),
                                          reservation)) {
      continue;
    }
    for (const Ref member : parts_.jobs.unit(job)) {
      parts_.plan.let_stay(parts_.runs[parts_.jobs[member].run]);
    }
  }
}

void Reserver::follow_fleet() {
  const nodedb::Fleet::Revision revision = parts_.capacity.fleet().reshaped_revision();
  if (std::exchange(followed_, revision) == revision) return;
  // All first, since a node may have moved from one pool to another.
  for (const auto& [id, reservation] : parts_.reservations.all()) {
    parts_.plan.reserve_nodes(reservation, {});
  }
  // The pools' passes see to the rest.
  constexpr Work most_work = 500'000;
  const Work start = parts_.work.total();
  for (const Pool& pool : parts_.capacity.all_pools()) {
    if (parts_.work.since(start) >= most_work) break;
    check(pool);
    for (const JobId job : list_jobs(pool)) {
      if (parts_.work.since(start) < most_work) renew(*parts_.reservations.of(job));
    }
  }
}

bool Reserver::choose_nodes(const Reservation& reservation) {
  const Pool& pool = *reservation.pool;
  const PoolOption& home = option_of(reservation);
  parts_.plan.reserve_nodes(reservation, {});
  const Work start = parts_.work.total();
  EarliestFit fit = parts_.earliest.find({home, reservation.charge, reservation.limit_seconds,
                                          territory_in(pool, &reservation), &reservation});
  if (!fit.packing) return false;
  ReservedNodes nodes{
      .horizon = fit.at, .cost = fit.steps, .chosen_at = parts_.changes.of(pool).releases};
  for (const Binding& binding : fit.packing.bindings) {
    ReservedNodes::Held& held = nodes.by_id[binding.node->id];
    held.node = binding.node;
    const Need& need = home.members.kinds()[binding.kind].need;
    if (held.needs.empty() || held.needs.back().first != need) held.needs.emplace_back(need, 0);
    ++held.needs.back().second;
  }
  if (!home.members.are_alike()) {
    nodes.cost = std::max(nodes.cost, parts_.work.since(start) / 4);
    nodes.bindings.assign(fit.packing.bindings.begin(), fit.packing.bindings.end());
  }
  parts_.plan.reserve_nodes(reservation, std::move(nodes));
  parts_.plan.withhold(reservation);
  return true;
}

bool Reserver::nodes_hold(const Reservation& reservation) const {
  const Time start = std::max(parts_.capacity.now(), reservation.nodes.horizon);
  const NodeFilter filter{parts_.capacity, reservation.charge.total,
                          expected_end(start, reservation.limit_seconds)};
  const auto holds = [&](const auto& entry) {
    const ReservedNodes::Held& held = entry.second;
    return filter.accepts(*held.node) &&
           parts_.reservations.outlook_on(reservation, held).has_room_for_job;
  };
  return !reservation.nodes.by_id.empty() && std::ranges::all_of(reservation.nodes.by_id, holds);
}

}  // namespace berth::scheduler
