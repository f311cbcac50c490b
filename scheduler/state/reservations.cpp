#include "scheduler/state/reservations.h"

#include <algorithm>
#include <bit>

namespace berth::scheduler {
namespace {

// Returns whether that is a change.
bool withhold_on(Node& node, const Holding& withheld, std::uint8_t place = 0) {
  node.withheld_for = place;
  if (node.withheld == withheld) return false;
  nodedb::NodeDb::edit(node, [&](Node& edited) { edited.withheld = withheld; });
  return true;
}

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
  for (const Reservation& reservation : in(pool)) {
    if (reservation.nodes.by_id.contains(node.id)) return &reservation;
  }
  return nullptr;
}

bool Reservations::trust_guesses(const Pool& pool, Time now) const {
  if (config_.learned_times != LearnedTimes::always) return false;
  const auto own = in(pool);
  return own.empty() || config_.starvation_timeout == Duration(0) ||
         now - own.front().since < config_.starvation_timeout;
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

void Reservations::set_nodes(const Reservation& reservation, ReservedNodes nodes) {
  ReservedNodes& own = entry(reservation).nodes;
  for (const auto& [id, held] : std::exchange(own, {}).by_id) withhold_on(*held.node, {});
  for (const auto& [id, held] : nodes.by_id) {
    if (const Reservation* other = on(*reservation.pool, *held.node)) set_nodes(*other, {});
  }
  own = std::move(nodes);
  changes_.room_moved(*reservation.pool);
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
      if (other.serial < reservation.serial) most -= std::min(most, other.charge.total[slot]);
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
  const Reservation* reservation = on(pool, node);
  if (reservation == nullptr) return;
  ReservedNodes::Held& held = entry(*reservation).nodes.by_id.at(node.id);
  const Holding wanted = node.room().excess_over(outlook_on(*reservation, held).room);
  Totals allowed;
  allowed.add(node.withheld.amounts);
  set_withheld(*reservation, held, reservation->is_partial ? within(allowed, wanted) : wanted);
}

void Reservations::set_withheld(const Reservation& reservation, ReservedNodes::Held& held,
                                const Holding& withheld) {
  held.withheld = withheld;
  if (withhold_on(*held.node, withheld, reservation.place)) changes_.room_moved(*reservation.pool);
}

void Reservations::restore(Snapshot snapshot) {
  limits_ = std::move(snapshot.second);
  for (const auto& [name, reservation] : std::exchange(all_, std::move(snapshot.first))) {
    for (const auto& [id, held] : reservation.nodes.by_id) {
      if (on(*reservation.pool, *held.node) == nullptr) withhold_on(*held.node, {});
    }
  }
  for (const auto& [name, reservation] : all_) {
    for (const auto& [id, held] : reservation.nodes.by_id) {
      withhold_on(*held.node, held.withheld, reservation.place);
    }
  }
}

}  // namespace berth::scheduler
