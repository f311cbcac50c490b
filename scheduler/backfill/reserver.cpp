#include "scheduler/backfill/reserver.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// Choosing nodes walks runs by their ends, which is long in a large pool. Nodes that still hold are
// improved on only once enough runs have ended to pay for that walk.
constexpr std::uint64_t free_steps = 2000;
constexpr std::uint64_t steps_per_release = 16;
// The other places are kept for jobs that lack only room.
constexpr std::ptrdiff_t most_deferred_per_pool = most_reservations_per_pool / 2;

bool has_place_for_deferred(const Reservations& reservations, const Pool& pool) {
  return std::ranges::count_if(reservations.in(pool), &Reservation::is_deferred) <
         most_deferred_per_pool;
}

}  // namespace

bool Reserver::has_open_nodes(const Pool& pool, const Candidate& candidate) const {
  const PoolOption* home = candidate.verdict->home_in(pool);
  return home != nullptr && parts_.nodes.fits_if_drained(
                                candidate.request(*home, parts_.capacity.now())) == Answer::yes;
}

decltype(FitMemory::unreservable_under) Reserver::circumstances(const Pool& pool,
                                                                const Candidate& candidate,
                                                                ReservationSet displaced) const {
  std::uint64_t staying = 0;
  std::uint64_t newest = 0;
  for (const Reservation& other : parts_.reservations.in(pool)) {
    if (displaced.has(other.place)) continue;
    ++staying;
    newest = other.serial;
  }
  const ChangeTracker::PoolChanges& changes = parts_.changes.of(pool);
  const bool may_be_too_late =
      !parts_.capacity.maintenance().windows().empty() && has_open_nodes(pool, candidate);
  return {changes.conditions, staying, newest, may_be_too_late ? changes.releases : 0};
}

void Reserver::note_unreservable(const Pool& pool, const Candidate& candidate,
                                 ReservationSet displaced) {
  FitMemory& memory = candidate.memory(*candidate.verdict->home_in(pool));
  memory.unreservable_under = circumstances(pool, candidate, displaced);
  memory.unreservable_from = parts_.capacity.maintenance().windows().empty()
                                 ? Time{}
                                 : expected_end({}, candidate.limit_seconds);
}

bool Reserver::may_find_nodes(const Pool& pool, const Candidate& candidate,
                              ReservationSet displaced) {
  const PoolOption& home = *candidate.verdict->home_in(pool);
  const FitMemory& memory = candidate.memory(home);
  if (memory.unreservable_under == circumstances(pool, candidate, displaced) &&
      memory.unreservable_from <= expected_end({}, candidate.limit_seconds)) {
    return false;
  }
  const bool must_be_deferred =
      !parts_.capacity.maintenance().windows().empty() && !has_open_nodes(pool, candidate);
  EarliestFitFinder::Query query{home, candidate.charge(), candidate.limit_seconds};
  std::size_t staying = 0;
  bool displaces_only_deferred = true;
  for (const Reservation& other : parts_.reservations.in(pool)) {
    if (displaced.has(other.place)) {
      displaces_only_deferred &= other.is_deferred();
      continue;
    }
    ++staying;
    leave_to(other, query.territory);
    // The search would find the same, but this can be told without one.
    if (must_be_deferred && other.nodes.follow_maintenance)
      query.territory.leave_to(find_home(other)->members);
  }
  // No job loses its reservation to one that then gets none, or one for after a window.
  const bool needs_proof =
      !displaced.empty() && (staying > 0 || !parts_.capacity.maintenance().windows().empty());
  const auto is_proven = [&] {
    const EarliestFit fit = parts_.earliest.find(query);
    return fit.packing && (!fit.follows_maintenance || displaces_only_deferred);
  };
  if (staying < most_reservations_per_pool &&
      (!must_be_deferred || has_place_for_deferred(parts_.reservations, pool)) &&
      (staying == 0 || query.territory.has_node_for(home.members, parts_.work)) &&
      (!needs_proof || is_proven())) {
    return true;
  }
  note_unreservable(pool, candidate, displaced);
  return false;
}

bool Reserver::competes(const Reservation& other, const Candidate& candidate) const {
  const Time ends = expected_end(parts_.capacity.now(), candidate.limit_seconds);
  return other.awaited.empty() && !other.comes_after(ends) &&
         share_nodes(candidate.verdict->home_in(*other.pool)->members, find_home(other)->members,
                     parts_.work);
}

bool Reserver::reserve(const Pool& pool, const Candidate& candidate, const Displaces& displaces) {
  ReservationSet displaced;
  for (const Reservation& other : parts_.reservations.in(pool)) {
    if (displaces(other) && competes(other, candidate)) displaced = displaced.with(other.place);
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
  if (overbooks_cap(made)) {
    parts_.plan.unreserve(made);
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

bool Reserver::overbooks_cap(const Reservation& reservation) const {
  const Charge& charge = reservation.charge;
  return std::ranges::any_of(
      parts_.caps.list_reached(reservation.payer(), charge, reservation.job, reservation.ends()),
      [&](const Cap& cap) { return cap.reserved + charge.total[cap.slot] > cap.limit; });
}

bool Reserver::may_take_over(const Reservation& reservation, const Candidate& candidate) {
  return competes(reservation, candidate) &&
         may_find_nodes(*reservation.pool, candidate, ReservationSet().with(reservation.place));
}

void Reserver::hand_over(const Reservation& reservation, const Candidate& candidate) {
  const Pool& pool = *reservation.pool;
  give_up(reservation);
  parts_.plan.reserve(pool, candidate);
}

void Reserver::renew(const Reservation& reservation) {
  const Pool& pool = *reservation.pool;
  const Candidate candidate = candidate_of(lane_of(reservation), reservation.job);
  if (!reservation.awaited.empty()) {
    if (has_open_nodes(pool, candidate) && choose_nodes(reservation))
      return parts_.plan.await_nodes(reservation, {});
    return hold_new_nodes(reservation);
  }
  if (nodes_hold(reservation)) {
    const std::uint64_t releases = parts_.changes.of(pool).releases - reservation.nodes.chosen_at;
    if (releases > 0 && reservation.nodes.cost <= free_steps + releases * steps_per_release)
      return improve_nodes(reservation);
    return parts_.plan.withhold(reservation);
  }
  if (choose_nodes(reservation)) return;
  if (!has_open_nodes(pool, candidate) && fall_back_on_growth(reservation)) return;
  give_up(reservation);
  note_unreservable(pool, candidate, {});
}

void Reserver::await_nodes(std::span<const AwaitingGang> gangs) {
  std::vector<const Reservation*> lapsed;
  for (const auto& [id, reservation] : parts_.reservations.all()) {
    const auto is_own = [&own = reservation](const AwaitingGang& gang) {
      return gang.job == own.job && gang.pool == own.pool && gang.nodes == own.awaited;
    };
    if (!reservation.awaited.empty() && std::ranges::none_of(gangs, is_own))
      lapsed.push_back(&reservation);
  }
  for (const Reservation* reservation : lapsed) {
    parts_.changes.room_grew(*reservation->pool);
    give_up(*reservation);
  }
  for (const AwaitingGang& gang : gangs) {
    const Candidate candidate = candidate_of(*gang.lane, gang.job);
    if (parts_.reservations.of(gang.job) != nullptr || has_open_nodes(*gang.pool, candidate) ||
        std::ranges::distance(parts_.reservations.in(*gang.pool)) == most_reservations_per_pool ||
        !has_place_for_deferred(parts_.reservations, *gang.pool)) {
      continue;
    }
    const Reservation& made = parts_.plan.reserve(*gang.pool, candidate);
    parts_.plan.await_nodes(made, gang.nodes);
    hold_new_nodes(made);
  }
}

bool Reserver::fall_back_on_growth(const Reservation& reservation) {
  const PoolVerdict* here = lane_of(reservation).verdict().in(*reservation.pool);
  if (reservation.charge.members == 1 || here == nullptr || here->prospects.empty()) return false;
  AwaitedNodes awaited;
  for (const ProspectPart& part : here->prospects.front())
    awaited.push_back({part.source, part.nodes, part.source->spec.max_nodes});
  parts_.plan.await_nodes(reservation, std::move(awaited));
  hold_new_nodes(reservation);
  return true;
}

// Idle nodes, and those busy ones that come free first if too few can be added.
void Reserver::hold_new_nodes(const Reservation& reservation) {
  parts_.plan.reserve_nodes(reservation, {});
  const Time ends = expected_end(parts_.capacity.now(), reservation.limit_seconds);
  ReservedNodes nodes;
  for (const AwaitedPart& part : reservation.awaited) {
    std::vector<std::tuple<Time, std::uint32_t, Node*>> by_free_time;
    std::uint32_t could_come = part.most_up;
    for (Node* node : part.source->nodes) {
      parts_.work.add(1 + node->runs.size());
      if (!node->takes_work()) continue;
      could_come -= std::min(could_come, 1U);
      if (node->reserved_by != 0 || node->closes_at < ends ||
          parts_.capacity.pool_of(*node) != reservation.pool) {
        continue;
      }
      Time free_at;
      for (const Ref ref : node->runs) {
        const Allocation& run = parts_.runs[ref];
        if (run.yields_to != reservation.serial) free_at = std::max(free_at, run.ends);
      }
      by_free_time.emplace_back(free_at, node->id, node);
    }
    std::ranges::sort(by_free_time);
    std::uint32_t lacking = part.nodes;
    for (const auto& [free_at, id, node] : by_free_time) {
      if (lacking == 0 || (free_at != Time{} && lacking <= could_come)) break;
      --lacking;
      nodes.horizon = std::max(nodes.horizon, free_at);
      nodes.by_id[id] = {node, {{Need{node->drained_room().for_many_pods()}, 1}}};
    }
  }
  parts_.plan.reserve_nodes(reservation, std::move(nodes));
  parts_.plan.withhold(reservation);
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
    const Reservation& reservation = *parts_.reservations.of(id);
    const auto is_offered = [](const auto& part) { return part.source->is_offered; };
    if (lane == nullptr ||
        (reservation.awaited.empty()
             ? find_home(reservation) == nullptr && !fall_back_on_growth(reservation)
             : !std::ranges::all_of(reservation.awaited, is_offered))) {
      give_up(reservation);
    }
  }
}

void Reserver::leave_to(const Reservation& older, Territory& territory) const {
  if (!older.is_deferred()) return territory.leave_to(find_home(older)->members);
  territory.make_way_for(older, older.awaited.empty() ? &find_home(older)->members : nullptr);
}

Territory Reserver::territory_in(const Pool& pool, const Reservation* own) const {
  Territory territory;
  for (const Reservation& older : parts_.reservations.in(pool)) {
    if (&older == own) break;
    leave_to(older, territory);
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
  // All first, since a node may have moved from one pool to another. But if some keep their nodes
  // beside each other, only an operator's new plan is a reason to undo that.
  const std::uint64_t edits = parts_.capacity.maintenance().edits();
  const bool has_new_windows = std::exchange(followed_window_edits_, edits) != edits;
  absl::flat_hash_set<const Pool*> settled;
  for (const auto& [id, reservation] : parts_.reservations.all()) {
    if (reservation.nodes.follow_maintenance && !has_new_windows) settled.insert(reservation.pool);
  }
  for (const auto& [id, reservation] : parts_.reservations.all()) {
    const auto is_in_pool = [&, pool = reservation.pool](const auto& entry) {
      return parts_.capacity.pool_of(*entry.second.node) == pool;
    };
    if (!settled.contains(reservation.pool) ||
        !std::ranges::all_of(reservation.nodes.by_id, is_in_pool))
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
  std::optional<ReservedNodes> nodes = find_nodes(reservation);
  if (!nodes) return false;
  parts_.plan.reserve_nodes(reservation, *std::move(nodes));
  parts_.plan.withhold(reservation);
  return true;
}

// Without breaking its promise, or that of a later reservation beside it.
void Reserver::improve_nodes(const Reservation& reservation) {
  ReservedNodes nodes = reservation.nodes;
  nodes.chosen_at = parts_.changes.of(*reservation.pool).releases;
  if (std::optional<ReservedNodes> better = find_nodes(reservation)) {
    better->follow_maintenance |= nodes.follow_maintenance;
    if (better->horizon <= std::max(nodes.horizon, parts_.capacity.now()) &&
        parts_.reservations.list_displaced(reservation, *better).empty()) {
      nodes = *std::move(better);
    }
  }
  parts_.plan.reserve_nodes(reservation, std::move(nodes));
  parts_.plan.withhold(reservation);
}

std::optional<ReservedNodes> Reserver::find_nodes(const Reservation& reservation) {
  const Pool& pool = *reservation.pool;
  const PoolOption& home = *find_home(reservation);
  parts_.plan.reserve_nodes(reservation, {});
  const Work start = parts_.work.total();
  EarliestFit fit = parts_.earliest.find({home, reservation.charge, reservation.limit_seconds,
                                          territory_in(pool, &reservation), &reservation});
  if (!fit.packing) return std::nullopt;
  ReservedNodes nodes{.horizon = fit.at,
                      .follow_maintenance = fit.follows_maintenance,
                      .cost = fit.steps,
                      .chosen_at = parts_.changes.of(pool).releases};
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
  return nodes;
}

bool Reserver::nodes_hold(const Reservation& reservation) const {
  if (!reservation.awaited.empty()) return true;
  const Time start = std::max(parts_.capacity.now(), reservation.nodes.horizon);
  const Time ends = expected_end(start, reservation.limit_seconds);
  const NodeFilter filter{.capacity = parts_.capacity,
                          .request = reservation.charge.total,
                          .ends_by = ends,
                          .starts_at = start};
  const Members& members = find_home(reservation)->members;
  ReservationSet may_share = ReservationSet().with(reservation.place);
  for (const Reservation& other : parts_.reservations.in(*reservation.pool)) {
    if (other.serial > reservation.serial || other.comes_after(ends))
      may_share = may_share.with(other.place);
  }
  const auto holds = [&](const auto& entry) {
    const ReservedNodes::Held& held = entry.second;
    return filter.accepts(*held.node) && members.may_use(*held.node) &&
           may_share.includes({held.node->reserved_by}) &&
           parts_.reservations.outlook_on(reservation, held).has_room_for_job;
  };
  return !reservation.nodes.by_id.empty() && std::ranges::all_of(reservation.nodes.by_id, holds);
}

}  // namespace berth::scheduler
