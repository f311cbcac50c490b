#include "scheduler/state/reservations.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// Returns whether that is a change.
bool withhold_on(Node& node, const Holding& withheld) {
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
  for (const auto& [id, reservation] : by_pool_) {
    if (reservation.job == job) return &reservation;
  }
  return nullptr;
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

void Reservations::open(const Payer& payer, JobId job, const Charge& charge) {
  Reservation opened{++serials_, payer.pool, job, payer.queue, payer.user, charge};
  BERTH_CHECK(by_pool_.emplace(payer.pool->id, std::move(opened)).second);
  // It may keep part of a cap that spans pools.
  changes_.usage_changed_everywhere();
}

void Reservations::close(const Pool& pool) {
  if (in(pool) == nullptr) return;
  set_nodes(pool, {});
  by_pool_.erase(pool.id);
  changes_.usage_changed_everywhere();
}

void Reservations::set_nodes(const Pool& pool, ReservedNodes nodes) {
  Reservation& reservation = by_pool_.at(pool.id);
  for (const auto& [id, held] : reservation.nodes.by_id) withhold_on(*held.node, {});
  reservation.nodes = std::move(nodes);
  changes_.room_moved(pool);
}

void Reservations::add_backfilled(const Allocation& allocation) {
  by_pool_.at(allocation.host->id).backfilled.push_back(allocation.self);
}

void Reservations::withhold(const Pool& pool) {
  Reservation& reservation = by_pool_.at(pool.id);
  std::vector<Ref>& backfilled = reservation.backfilled;
  std::erase_if(backfilled, [&](Ref ref) { return runs_[ref].yields_to != reservation.serial; });
  std::ranges::sort(backfilled, {}, [&](Ref ref) { return runs_[ref].serial; });
  backfilled.erase(std::unique(backfilled.begin(), backfilled.end()), backfilled.end());

  const double fraction = config_.max_reserved_fraction;
  Totals allowed;
  reservation.is_partial = false;
  for (Slot slot = 0; fraction < 1 && slot < pool.capacity.size(); ++slot) {
    const auto most = static_cast<Wide>(fraction * static_cast<double>(pool.capacity[slot]));
    allowed.set(slot, most);
    reservation.is_partial |= slot != nodedb::pods_slot && reservation.charge.total[slot] > most;
  }
  for (auto& [id, held] : reservation.nodes.by_id) {
    const Holding wanted = held.node->room().excess_over(outlook_on(reservation, held).room);
    set_withheld(pool, held, reservation.is_partial ? within(allowed, wanted) : wanted);
  }
}

void Reservations::rebalance(const Pool& pool, const Node& node) {
  const auto found = by_pool_.find(pool.id);
  if (found == by_pool_.end()) return;
  Reservation& reservation = found->second;
  const auto held = reservation.nodes.by_id.find(node.id);
  if (held == reservation.nodes.by_id.end()) return;
  const Holding wanted = node.room().excess_over(outlook_on(reservation, held->second).room);
  Totals allowed;
  allowed.add(node.withheld.amounts);
  set_withheld(pool, held->second, reservation.is_partial ? within(allowed, wanted) : wanted);
}

void Reservations::set_withheld(const Pool& pool, ReservedNodes::Held& held,
                                const Holding& withheld) {
  held.withheld = withheld;
  if (withhold_on(*held.node, withheld)) changes_.room_moved(pool);
}

void Reservations::restore(Snapshot snapshot) {
  for (const auto& [pool, reservation] : by_pool_) {
    const auto earlier = snapshot.find(pool);
    for (const auto& [id, held] : reservation.nodes.by_id) {
      if (earlier == snapshot.end() || !earlier->second.nodes.by_id.contains(id)) {
        withhold_on(*held.node, {});
      }
    }
  }
  by_pool_ = std::move(snapshot);
  for (const auto& [pool, reservation] : by_pool_) {
    for (const auto& [id, held] : reservation.nodes.by_id) withhold_on(*held.node, held.withheld);
  }
}

}  // namespace berth::scheduler
