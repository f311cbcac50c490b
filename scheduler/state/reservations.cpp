#include "scheduler/state/reservations.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// Returns whether that is a change.
bool withhold_on(Node& node, const Amounts& withheld) {
  if (node.withheld == withheld) return false;
  nodedb::NodeDb::edit(node, [&](Node& edited) { edited.withheld = withheld; });
  return true;
}

}  // namespace

const Reservation* Reservations::of(JobId job) const {
  for (const auto& [id, reservation] : by_pool_) {
    if (reservation.job == job) return &reservation;
  }
  return nullptr;
}

Amounts Reservations::needed_from_free(const Reservation& reservation,
                                       const ReservedNodes::Held& held) const {
  Amounts needed = held.needed;
  for (const Ref ref : held.node->runs) {
    const Allocation& allocation = runs_[ref];
    if (allocation.ends <= reservation.nodes.horizon ||
        allocation.yields_to == reservation.serial) {
      needed.subtract(allocation.need);
    }
  }
  return needed;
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
    Amounts withheld = needed_from_free(reservation, held);
    withheld.lower_to(held.node->free);
    withheld = withheld.without_debts();
    for (Slot slot = 0; reservation.is_partial && slot < withheld.size(); ++slot) {
      withheld.set(slot, static_cast<Amount>(std::min<Wide>(withheld[slot], allowed[slot])));
      allowed.set(slot, allowed[slot] - withheld[slot]);
    }
    set_withheld(pool, held, withheld);
  }
}

void Reservations::rebalance(const Pool& pool, const Node& node) {
  const auto found = by_pool_.find(pool.id);
  if (found == by_pool_.end()) return;
  Reservation& reservation = found->second;
  const auto held = reservation.nodes.by_id.find(node.id);
  if (held == reservation.nodes.by_id.end()) return;
  Amounts withheld = needed_from_free(reservation, held->second);
  withheld.lower_to(node.free);
  if (reservation.is_partial) withheld.lower_to(node.withheld);
  set_withheld(pool, held->second, withheld.without_debts());
}

void Reservations::set_withheld(const Pool& pool, ReservedNodes::Held& held,
                                const Amounts& withheld) {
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
