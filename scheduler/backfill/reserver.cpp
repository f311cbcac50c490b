#include "scheduler/backfill/reserver.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// Choosing nodes walks runs by their ends, which is long in a large pool. Nodes that still hold are
// improved on only once enough runs have ended to pay for that walk.
constexpr std::uint64_t free_steps = 2000;
constexpr std::uint64_t steps_per_release = 16;

}  // namespace

bool Reserver::reserve(const Pool& pool, const Candidate& candidate) {
  const PoolOption& home = *candidate.verdict->home_in(pool);
  const Version conditions = parts_.changes.of(pool).conditions;
  if (candidate.memory(home).unreservable_at == conditions) return false;
  hand_over(pool, candidate);
  if (choose_nodes(pool, home)) {
    // It may keep a part of the queue's cap that a less urgent reservation had counted on.
    for (const auto& [id, other] : parts_.reservations.all()) {
      const bool shares_cap =
          other.queue == &candidate.queue || other.queue->shares_caps_with(candidate.queue);
      if (shares_cap && other.pool != &pool) parts_.changes.wake(*other.pool);
    }
    return true;
  }
  parts_.plan.unreserve(pool);
  candidate.memory(home).unreservable_at = conditions;
  return false;
}

void Reserver::hand_over(const Pool& pool, const Candidate& candidate) {
  if (parts_.reservations.in(pool) != nullptr) give_up(pool);
  parts_.plan.reserve(pool, candidate);
}

void Reserver::renew(const Pool& pool) {
  const Lane* lane = check(pool);
  if (lane == nullptr) return;
  const Reservation& reservation = *parts_.reservations.in(pool);
  const std::uint64_t releases = parts_.changes.of(pool).releases - reservation.nodes.chosen_at;
  const bool is_worth_improving =
      releases > 0 && reservation.nodes.cost <= free_steps + releases * steps_per_release;
  if (!is_worth_improving && nodes_hold(reservation)) return parts_.plan.withhold(pool);
  if (!choose_nodes(pool, *lane->verdict().home_in(pool))) give_up(pool);
}

void Reserver::give_up(const Pool& pool) {
  parts_.plan.unreserve(pool);
  for (const Pool& other : parts_.capacity.all_pools()) {
    if (&other != &pool) parts_.changes.wake(other);
  }
}

Lane* Reserver::check(const Pool& pool) {
  const Reservation* reservation = parts_.reservations.in(pool);
  if (reservation == nullptr) return nullptr;
  const Job* job = parts_.jobs.find(reservation->job);
  Lane* lane = job == nullptr ? nullptr : parts_.lines.lane_of(*job);
  if (lane != nullptr) parts_.lines.make_current(*lane->shape);
  if (lane != nullptr && lane->verdict().home_in(pool) != nullptr) return lane;
  give_up(pool);
  return nullptr;
}

void Reserver::let_entitled_runs_stay(const Pool& pool) {
  const Reservation& reservation = *parts_.reservations.in(pool);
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
    parts_.plan.reserve_nodes(*reservation.pool, {});
  }
  // The pools' passes see to the rest.
  constexpr Work most_work = 500'000;
  const Work start = parts_.work.total();
  for (const Pool& pool : parts_.capacity.all_pools()) {
    if (parts_.work.since(start) < most_work) renew(pool);
  }
}

bool Reserver::choose_nodes(const Pool& pool, const PoolOption& home) {
  const Reservation& reservation = *parts_.reservations.in(pool);
  parts_.plan.reserve_nodes(pool, {});
  const Work start = parts_.work.total();
  EarliestFit fit = parts_.earliest.find(home, reservation.charge, &reservation);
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
  parts_.plan.reserve_nodes(pool, std::move(nodes));
  parts_.plan.withhold(pool);
  return true;
}

bool Reserver::nodes_hold(const Reservation& reservation) const {
  const auto holds = [&](const auto& entry) {
    const ReservedNodes::Held& held = entry.second;
    return parts_.capacity.is_usable(*held.node, reservation.charge.total) &&
           parts_.reservations.outlook_on(reservation, held).has_room_for_job;
  };
  return !reservation.nodes.by_id.empty() && std::ranges::all_of(reservation.nodes.by_id, holds);
}

}  // namespace berth::scheduler
