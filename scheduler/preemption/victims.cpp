#include "scheduler/preemption/victims.h"

#include <algorithm>
#include <ranges>

namespace berth::scheduler {

Victims::Victims(const Parts& parts, const Candidate& taker, const PoolOption& option)
    : parts_(parts),
      taker_(taker),
      option_(option),
      pool_(*option.pool),
      reservation_(parts.reservations.in(pool_)),
      reclaimer_(parts.shares.reclaimer(pool_, taker.queue, taker.charge())),
      access_(parts.backfill.access_of(taker, option) == ReservedAccess::free
                  ? nodedb::Access::reserved
                  : nodedb::Access::open),
      may_disturb_reservation_(access_ == nodedb::Access::reserved ||
                               parts.backfill.has_better_claim(taker, *reservation_)) {}

bool Victims::any_of(const Visitor& stop_at) {
  return any_backfilled(stop_at) || any_outranked(stop_at) || any_over_share(stop_at);
}

bool Victims::any_backfilled(const Visitor& stop_at) {
  if (reservation_ == nullptr || reservation_->job != taker_.job) return false;
  return std::ranges::any_of(reservation_->backfilled | std::views::reverse, [&](Ref ref) {
    const Allocation& run = parts_.runs[ref];
    return run.yields_to == reservation_->serial && run.phase != Phase::stopping &&
           show(run, Grounds::used_reserved_room, stop_at);
  });
}

bool Victims::any_outranked(const Visitor& stop_at) {
  for (const Evictable& run : parts_.runs.on(pool_).evictable) {
    const bool borrows = is_borrower(run.rank);
    if (run.rank >= option_.rank() || (!borrows && pool_.config.disable_urgency_scheduling)) break;
    const Grounds grounds = borrows ? Grounds::borrowed_node : Grounds::urgency;
    if (show(parts_.runs[run.allocation], grounds, stop_at)) return true;
  }
  return false;
}

bool Victims::any_over_share(const Visitor& stop_at) {
  if (reclaimer_.prospect.standing == Standing::beyond) return false;
  for (const Queue* queue : parts_.shares.over_share(pool_)) {
    parts_.work.add();
    if (queue == &taker_.queue || !parts_.shares.may_lose_any(pool_, *queue, reclaimer_)) continue;
    for (const Evictable& entry : parts_.runs.on(pool_).evictable_by_queue[queue->id]) {
      if (entry.rank > option_.rank()) break;
      const Allocation& run = parts_.runs[entry.allocation];
      const bool is_kept = entry.rank == option_.rank() && is_protected(run);
      if (!is_kept && show(run, Grounds::fair_share, stop_at)) return true;
    }
  }
  return false;
}

bool Victims::is_protected(const Allocation& run) const {
  const Protection& protection = run.protection;
  return protection.epoch != 0 &&
         (protection.epoch == parts_.changes.of(pool_).epoch ||
          protection.share <= parts_.shares.share(pool_, *run.queue).ceiling + share_tolerance);
}

bool Victims::show(const Allocation& run, Grounds grounds, const Visitor& stop_at) {
  parts_.work.add();
  if (!may_use(*run.node)) return false;
  Job& leader = parts_.jobs.leader(parts_.jobs[run.job]);
  if (!shown_.insert(&leader).second) return false;
  Victim& victim = victims_.emplace_back(
      Victim{&leader, grounds, run.rank(), {}, parts_.runs.charge_of(parts_.jobs, leader)});
  for (const Ref member : parts_.jobs.unit(leader)) {
    victim.allocations.push_back(&parts_.runs[parts_.jobs[member].run]);
  }
  parts_.work.add(3 * victim.allocations.size());
  return stop_at(victim);
}

bool Victims::take(const VictimList& victims, Toll& toll) const {
  Toll changed;
  for (const Victim* victim : victims) {
    const Allocation& run = *victim->allocations.front();
    if (run.pool != &pool_) continue;
    const auto earlier = toll.find(run.queue);
    Losses& losses =
        changed.try_emplace(run.queue, earlier == toll.end() ? Losses() : earlier->second)
            .first->second;
    if (victim->grounds == Grounds::fair_share &&
        !parts_.shares.may_lose(pool_, *run.queue, losses, victim->charge, reclaimer_)) {
      return false;
    }
    losses.all.add(victim->charge.total);
    if (run.job_class->rules.priority >= reclaimer_.priority) {
      losses.as_urgent.add(victim->charge.total);
    }
  }
  for (auto& [queue, losses] : changed) toll[queue] = std::move(losses);
  return true;
}

bool Victims::may_use(const Node& node) const {
  return (may_disturb_reservation_ || !reservation_->nodes.by_id.contains(node.id)) &&
         node.takes_work() && is_open(*node.cluster) && option_.members.may_use(node);
}

bool Victims::is_open(const Cluster& cluster) const {
  return parts_.capacity.availability(cluster, taker_.charge().total) == Availability::open;
}

Amounts Victims::room_on(const Node& node) const {
  Amounts room = node.room(access_);
  room.add(parts_.runs.leaving(node));
  return room;
}

}  // namespace berth::scheduler
