#include "scheduler/reservation.h"

#include <algorithm>

#include "scheduler/fair_share.h"
#include "scheduler/seating.h"

namespace berth::scheduler {
namespace {

// Choosing nodes walks runs by deadline, which is long in a large pool. A plan that still holds is
// improved only once enough runs have ended to pay for that walk.
constexpr std::uint64_t free_plan_steps = 2000;
constexpr std::uint64_t plan_steps_per_release = 16;

void set_withheld(Node& node, const Amounts& withheld) {
  if (node.withheld.covers(withheld) && withheld.covers(node.withheld)) return;
  nodedb::NodeDb::edit(node, [&](Node& edited) { edited.withheld = withheld; });
}

// What the job needs on a node beyond what runs will have given back by the horizon.
Amounts needed_from_free(World& world, const Reservation& reservation,
                         const Reservation::Seats& seats) {
  Amounts needed = seats.needed;
  for (const Ref ref : seats.node->runs) {
    const Holding& holding = world.holdings[ref];
    if (holding.ends <= reservation.horizon || holding.passed == reservation.serial) {
      needed.subtract(holding.need);
    }
  }
  return needed;
}

bool plan_holds(World& world, const Reservation& reservation) {
  return !reservation.plan.empty() && std::ranges::all_of(reservation.plan, [&](const auto& entry) {
    const auto& [node, needed] = entry.second;
    Amounts room_then = node->free;
    room_then.add(needed);
    room_then.subtract(needed_from_free(world, reservation, entry.second));
    return is_usable(world.site, *reservation.verdict, *node) && room_then.covers(needed);
  });
}

void withhold(World& world, Pool& pool) {
  Reservation& reservation = *pool.reservation;
  const double fraction = world.site.config.max_reserved_fraction;
  Totals allowed;
  reservation.is_partial = false;
  for (Slot slot = 0; fraction < 1 && slot < pool.capacity.size(); ++slot) {
    const auto most = static_cast<Wide>(fraction * static_cast<double>(pool.capacity[slot]));
    allowed.set(slot, most);
    reservation.is_partial |= slot != nodedb::pods_slot && reservation.verdict->total[slot] > most;
  }
  for (const auto& [id, seats] : reservation.plan) {
    Amounts withheld = needed_from_free(world, reservation, seats);
    withheld.lower_to(seats.node->free);
    withheld = withheld.without_debts();
    for (Slot slot = 0; reservation.is_partial && slot < withheld.size(); ++slot) {
      withheld.set(slot, static_cast<Amount>(std::min<Wide>(withheld[slot], allowed[slot])));
      allowed.set(slot, allowed[slot] - withheld[slot]);
    }
    set_withheld(*seats.node, withheld);
  }
  ++pool.room_version;
}

// Gives the tally the room of one run after another, until the job fits.
class Planner {
 public:
  Planner(World& world, Pool& pool, const Option& option)
      : world_(world),
        reservation_(*pool.reservation),
        verdict_(*reservation_.verdict),
        option_(option),
        tally_(option.parts, verdict_.ask.uniformity_label) {}

  bool plan(Pool& pool) {
    tally_.offer_free_room(nodedb::Access::open, [&](const Cluster& cluster) {
      return world_.site.availability(cluster, verdict_.total) != Availability::closed;
    });
    reservation_.horizon = Time{};
    reservation_.plan_cost = tally_.size();
    for (nodedb::Domain& domain : tally_.domains()) try_domain(domain);
    for (const Ref ref : reservation_.passers) give_back(world_.holdings[ref]);
    for (const Ending& ending : pool.endings) {
      // Runs that end at the horizon all count, so that the job need not take the idle nodes.
      if (found_ != nullptr && ending.at > reservation_.horizon) break;
      reservation_.horizon = ending.at;
      const Holding& holding = world_.holdings[ending.holding];
      if (holding.passed != reservation_.serial) give_back(holding);
    }
    if (found_ == nullptr) return false;
    // The busiest nodes first, which leaves the most room open to others.
    const Seating seating = pack_tightly(tally_, *found_).value_or(first_seating_);
    for (const nodedb::Seat& seat : seating) {
      Reservation::Seats& seats = reservation_.plan[seat.node->id];
      seats.node = seat.node;
      seats.needed.add(option_.parts[seat.part].need);
    }
    return true;
  }

 private:
  void give_back(const Holding& holding) {
    ++reservation_.plan_cost;
    Node& node = *holding.node;
    if (!is_usable(world_.site, verdict_, node) || !tally_.suits_any_part(node)) return;
    nodedb::Spot& spot = tally_.offer(node, node.free);
    tally_.add_room(spot, holding.need);
    try_domain(tally_.domain_of(spot));
  }

  void try_domain(nodedb::Domain& domain) {
    if (found_ != nullptr) return;
    if (std::optional<Seating> seating = tally_.pack(domain)) {
      found_ = &domain;
      first_seating_ = std::move(*seating);
    }
  }

  World& world_;
  Reservation& reservation_;
  const Verdict& verdict_;
  const Option& option_;
  nodedb::RoomTally tally_;
  nodedb::Domain* found_ = nullptr;
  Seating first_seating_;
};

}  // namespace

bool has_better_claim(const Bid& bid, Pool& pool) {
  const Reservation& reservation = *pool.reservation;
  if (&bid.queue == reservation.queue || pool.config.disable_fairshare_scheduling ||
      bid.verdict.job_class->rules.priority < reservation.verdict->job_class->rules.priority) {
    return false;
  }
  return prospect_of(pool, pool.account(bid.queue), bid.verdict.total).standing <
         prospect_of(pool, pool.account(*reservation.queue), reservation.verdict->total).standing;
}

Passage passage_of(const World& world, const Bid& bid, const Option& option) {
  const std::optional<Reservation>& reservation = option.host->reservation;
  if (!reservation) return Passage::free;
  const Time ends = end_of(world.now(), bid.deadline_seconds);
  if (is_known(reservation->horizon) && ends <= reservation->horizon) return Passage::free;
  if (option.is_guest) return Passage::yielding;
  const PriorityClass& reserved = reservation->verdict->job_class->rules;
  if (bid.job == reservation->job || option.priority > reserved.priority) return Passage::free;
  // Were the reserved job to start, this one could preempt it at once.
  if (reserved.preemptible && has_better_claim(bid, *option.host)) return Passage::free;
  return bid.verdict.job_class->rules.preemptible ? Passage::yielding : Passage::barred;
}

void excuse_entitled_passers(World& world, Pool& pool) {
  const Reservation& reservation = *pool.reservation;
  if (!reservation.verdict->job_class->rules.preemptible ||
      pool.config.disable_fairshare_scheduling)
    return;
  const Standing reserved =
      prospect_of(pool, pool.account(*reservation.queue), reservation.verdict->total).standing;
  for (const Ref ref : reservation.passers) {
    const Holding& passer = world.holdings[ref];
    if (passer.passed != reservation.serial || passer.phase == Phase::stopping ||
        passer.pool != &pool || passer.queue == reservation.queue ||
        passer.rank() < reservation.verdict->job_class->rules.priority) {
      continue;
    }
    const auto members = world.members_of(world.jobs[passer.job]);
    Totals charge;
    for (const Job* member : members) charge.add(world.holdings[member->run].charge);
    if (standing_with(pool, pool.account(*passer.queue), charge) >= reserved) continue;
    for (const Job* member : members) world.holdings[member->run].passed = 0;
  }
}

void reserve(World& world, Pool& pool, const Lane& lane, JobId job) {
  if (pool.reservation) give_up_reservation(world, pool);
  pool.reservation = {.serial = ++world.reservations_made,
                      .job = job,
                      .queue = lane.queue,
                      .verdict = lane.shape->verdict};
}

void give_up_reservation(World& world, Pool& pool) {
  drop_reservation(pool);
  for (Pool& other : world.site.all_pools()) other.dirty |= &other != &pool;
}

void drop_reservation(Pool& pool) {
  clear_plan(pool);
  pool.reservation.reset();
}

void clear_plan(Pool& pool) {
  if (!pool.reservation) return;
  for (const auto& [id, seats] : std::exchange(pool.reservation->plan, {})) {
    set_withheld(*seats.node, {});
  }
  ++pool.changes;
  ++pool.room_version;
}

bool renew_plan(World& world, Pool& pool) {
  Reservation& reservation = *pool.reservation;
  std::ranges::sort(reservation.passers);
  const auto repeats = std::ranges::unique(reservation.passers);
  reservation.passers.erase(repeats.begin(), repeats.end());
  std::erase_if(reservation.passers,
                [&](Ref ref) { return world.holdings[ref].passed != reservation.serial; });

  const std::uint64_t releases = pool.releases - reservation.planned_at;
  const bool is_worth_improving =
      releases > 0 && reservation.plan_cost <= free_plan_steps + releases * plan_steps_per_release;
  if (is_worth_improving || !plan_holds(world, reservation)) {
    clear_plan(pool);
    reservation.planned_at = pool.releases;
    if (!Planner(world, pool, *reservation.verdict->home_in(pool)).plan(pool)) return false;
  }
  withhold(world, pool);
  return true;
}

void update_withheld(World& world, Pool& pool, const Node& node) {
  if (!pool.reservation) return;
  const auto entry = pool.reservation->plan.find(node.id);
  if (entry == pool.reservation->plan.end()) return;
  Amounts withheld = needed_from_free(world, *pool.reservation, entry->second);
  withheld.lower_to(node.free);
  if (pool.reservation->is_partial) withheld.lower_to(node.withheld);
  set_withheld(*entry->second.node, withheld.without_debts());
}

Pool* find_reservation(World& world, JobId job) {
  for (Pool& pool : world.site.all_pools()) {
    if (pool.reservation && pool.reservation->job == job) return &pool;
  }
  return nullptr;
}

std::optional<Time> estimate_of(const World& world, const Reservation& reservation) {
  if (reservation.plan.empty() || reservation.is_partial || !is_known(reservation.horizon)) {
    return std::nullopt;
  }
  return std::max(reservation.horizon, world.now());
}

}  // namespace berth::scheduler
