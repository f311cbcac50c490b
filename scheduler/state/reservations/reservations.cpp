#include "scheduler/state/reservations/reservations.h"

#include <algorithm>
#include <bit>

namespace berth::scheduler {
namespace {

// Takes what it keeps from `allowed`.
Holding within(Totals& allowed, Holding wanted) {
  const auto take = [&](Slot slot, Amount amount) {
    const auto taken = static_cast<Amount>(std::min<Wide>(amount, allowed[slot]));
    allowed.set(slot, allowed[slot] - taken);
    return taken;
  };
  Holding kept;
  for (const nodedb::GpuPart& part : wanted.parts) {
    wanted.amounts.set(nodedb::gpu_slot, wanted.amounts[nodedb::gpu_slot] - part.amount);
    Amounts amounts;
    amounts.set(nodedb::gpu_slot, take(nodedb::gpu_slot, part.amount));
    kept.add(Holding::of(amounts, part.gpu));
  }
  for (Slot slot = 0; slot < wanted.amounts.size(); ++slot) {
    kept.amounts.set(slot, kept.amounts[slot] + take(slot, wanted.amounts[slot]));
  }
  return kept;
}

}  // namespace

const Reservation* Reservations::of(JobId job) const {
  for (const auto& [id, reservation] : all_) {
    if (reservation.job == job) return &reservation;
  }
  return nullptr;
}

const Reservation* Reservations::on(const Pool& pool, const Node& node) const {
  for (const Reservation& reservation : in(pool) | std::views::reverse) {
    if (reservation.nodes.by_id.contains(node.id)) return &reservation;
  }
  return nullptr;
}

bool Reservations::trust_guesses(const Pool& pool, Time now) const {
  if (config_.learned_times != LearnedTimes::always) return false;
  const auto own = in(pool);
  const auto oldest = std::ranges::find_if_not(own, &Reservation::is_deferred);
  return oldest == own.end() || config_.starvation_timeout == Duration(0) ||
         now - (*oldest).since < config_.starvation_timeout;
}

Reservations::Outlook Reservations::outlook_on(const Reservation& reservation,
                                               const ReservedNodes::Held& held) const {
  Outlook outlook{held.node->room()};
  for (const Ref ref : held.node->runs) {
    const Allocation& allocation = runs_[ref];
    if (allocation.ends <= reservation.nodes.horizon ||
        allocation.yields_to == reservation.serial) {
      outlook.room.give_back(allocation.holding());
    }
  }
  for (const auto& [need, count] : held.needs) {
    outlook.has_room_for_job &= outlook.room.times_covered(need, count) == count;
    outlook.room.take_many(need, count);
  }
  return outlook;
}

const Reservation& Reservations::open(const Payer& payer, JobId job, const Charge& charge,
                                      std::uint32_t limit_seconds, Time now) {
  ReservationSet taken;
  for (const Reservation& other : in(*payer.pool)) taken = taken.with(other.place);
  const auto place = static_cast<std::uint8_t>(std::countr_one(taken.bits));
  BERTH_CHECK(place < most_reservations_per_pool);
  ++serials_;
  // It may keep part of a cap that spans pools.
  changes_.usage_changed_everywhere();
  return all_[{payer.pool->id, serials_}] = {
             serials_, payer.pool, job, payer.queue, payer.user, charge, limit_seconds, place, now};
}

void Reservations::close(const Reservation& reservation) {
  set_nodes(reservation, {});
  all_.erase({reservation.pool->id, reservation.serial});
  changes_.usage_changed_everywhere();
}

std::vector<const Reservation*> Reservations::list_displaced(const Reservation& reservation,
                                                             const ReservedNodes& nodes) const {
  std::vector<const Reservation*> displaced;
  const Time ends = expected_end(nodes.horizon, reservation.limit_seconds);
  for (const Reservation& other : in(*reservation.pool)) {
    const auto is_shared = [&](const auto& held) { return other.nodes.by_id.contains(held.first); };
    const bool goes_first = nodes.follow_maintenance && other.ends() <= nodes.horizon;
    if (&other != &reservation && !goes_first && !other.comes_after(ends) &&
        std::ranges::any_of(nodes.by_id, is_shared)) {
      displaced.push_back(&other);
    }
  }
  return displaced;
}

void Reservations::set_nodes(const Reservation& reservation, ReservedNodes nodes) {
  const Pool& pool = *reservation.pool;
  for (const Reservation* other : list_displaced(reservation, nodes)) set_nodes(*other, {});
  const ReservedNodes earlier = std::exchange(entry(reservation).nodes, std::move(nodes));
  for (const auto& [id, held] : earlier.by_id) update_node(pool, *held.node);
  changes_.room_moved(pool);
}

std::optional<Totals> Reservations::find_allowance(const Reservation& reservation) const {
  const double fraction = config_.max_reserved_fraction;
  if (fraction >= 1) return std::nullopt;
  const Pool& pool = *reservation.pool;
  Totals allowed;
  bool is_enough = true;
  for (Slot slot = 0; slot < pool.capacity.size(); ++slot) {
    auto most = static_cast<Wide>(fraction * static_cast<double>(pool.capacity[slot]));
    for (const Reservation& other : in(pool)) {
      if (other.serial < reservation.serial && !other.comes_after(reservation.ends())) {
        most -= std::min(most, other.charge.total[slot]);
      }
    }
    allowed.set(slot, most);
    is_enough &= slot == nodedb::pods_slot || reservation.charge.total[slot] <= most;
  }
  return is_enough ? std::nullopt : std::optional(allowed);
}

void Reservations::withhold(const Reservation& reservation) {
  Reservation& own = entry(reservation);
  std::vector<Ref>& backfilled = own.backfilled;
  std::erase_if(backfilled, [&](Ref ref) { return runs_[ref].yields_to != own.serial; });
  std::ranges::sort(backfilled, {}, [&](Ref ref) { return runs_[ref].serial; });
  backfilled.erase(std::unique(backfilled.begin(), backfilled.end()), backfilled.end());

  std::optional<Totals> allowed = find_allowance(own);
  own.is_partial = allowed.has_value();
  for (auto& [id, held] : own.nodes.by_id) {
    const Holding wanted = held.node->room().excess_over(outlook_on(own, held).room);
    set_withheld(own, held, allowed ? within(*allowed, wanted) : wanted);
  }
}

void Reservations::rebalance(const Pool& pool, const Node& node) {
  if (node.reserved_by == 0) return;
  for (const Reservation& reservation : in(pool)) {
    if (!reservation.nodes.by_id.contains(node.id)) continue;
    ReservedNodes::Held& held = entry(reservation).nodes.by_id.at(node.id);
    const Holding wanted = node.room().excess_over(outlook_on(reservation, held).room);
    Totals allowed;
    allowed.add(held.withheld.amounts);
    set_withheld(reservation, held, reservation.is_partial ? within(allowed, wanted) : wanted);
  }
}

void Reservations::set_withheld(const Reservation& reservation, ReservedNodes::Held& held,
                                const Holding& withheld) {
  held.withheld = withheld;
  if (update_node(*reservation.pool, *held.node)) changes_.room_moved(*reservation.pool);
}

bool Reservations::update_node(const Pool& pool, Node& node) const {
  Holding withheld;
  ReservationSet holders;
  for (const Reservation& reservation : in(pool)) {
    const auto held = reservation.nodes.by_id.find(node.id);
    if (held == reservation.nodes.by_id.end()) continue;
    withheld.raise_to(held->second.withheld);
    holders = holders.with(reservation.place);
  }
  const bool has_new_holders = std::exchange(node.reserved_by, holders.bits) != holders.bits;
  if (node.withheld == withheld) return has_new_holders;
  nodedb::NodeDb::edit(node, [&](Node& edited) { edited.withheld = std::move(withheld); });
  return true;
}

// Every reservation moves, so no reference to one may outlast a trial.
void Reservations::restore(Snapshot snapshot) {
  const auto update_nodes_of = [&](const All& some) {
    for (const auto& [name, reservation] : some) {
      for (const auto& [id, held] : reservation.nodes.by_id)
        update_node(*reservation.pool, *held.node);
    }
  };
  limits_ = std::move(snapshot.second);
  update_nodes_of(std::exchange(all_, std::move(snapshot.first)));
  update_nodes_of(all_);
}

}  // namespace berth::scheduler
