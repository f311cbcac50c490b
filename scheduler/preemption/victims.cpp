#include "scheduler/preemption/victims.h"

#include <algorithm>
#include <ranges>

namespace berth::scheduler {

Victims::Victims(const Parts& parts, const Candidate& taker, const PoolOption& option,
                 Appeal appeal, const Contest& contest, VictimScope scope)
    : parts_(parts),
      taker_(taker),
      option_(option),
      pool_(*option.pool),
      appeal_(appeal),
      scope_(scope),
      pools_{&pool_},
      reservation_(parts.reservations.of(taker.job, pool_)),
      reclaimer_(parts.shares.reclaimer(contest, taker.queue, taker.charge())),
      filter_{parts.capacity, taker.charge().total,
              expected_end(parts.capacity.now(), taker.limit_seconds),
              parts.backfill.passed_by(taker, option), Availability::open} {
  for (const Reservation& other : parts.reservations.in(pool_)) {
    if (filter_.passes.has(other.place) || parts.backfill.may_evict_beside(taker, other)) {
      may_disturb_ = may_disturb_.with(other.place);
    }
  }
  if (scope.caps.empty()) return;
  capped_ = scope.caps.back().on.queue;
  if (!scope.is_anywhere ||
      std::ranges::count(scope.caps, Cap::Scope::all_pools, &Cap::scope) == 0) {
    return;
  }
  for (const Pool* other : parts.capacity.known_pools()) {
    if (other != &pool_) pools_.push_back(other);
  }
}

bool Victims::any_of(const Visitor& stop_at) {
  const auto in_any_pool = [&](auto any_in) {
    return std::ranges::any_of(pools_,
                               [&](const Pool* pool) { return (this->*any_in)(*pool, stop_at); });
  };
  return (!scope_.is_anywhere && any_backfilled(stop_at)) || in_any_pool(&Victims::any_outranked) ||
         (appeal_ <= Appeal::share_of_own_nodes ? any_over_share(stop_at)
                                                : in_any_pool(&Victims::any_borrower));
}

bool Victims::any_backfilled(const Visitor& stop_at) {
  if (reservation_ == nullptr) return false;
  return std::ranges::any_of(reservation_->backfilled | std::views::reverse, [&](Ref ref) {
    const Allocation& run = parts_.runs[ref];
    return run.yields_to == reservation_->serial && run.phase != Phase::stopping &&
           show(run, Grounds::used_reserved_room, stop_at);
  });
}

bool Victims::any_outranked(const Pool& pool, const Visitor& stop_at) {
  const HostedRuns& hosted = parts_.runs.on(pool);
  const bool only_own = capped_ == &taker_.queue;
  for (const Evictable& run :
       only_own ? hosted.evictable_by_queue[capped_->id] : hosted.evictable) {
    const bool borrows = is_borrower(run.rank);
    if (run.rank >= option_.rank() || (!borrows && pool.config.disable_urgency_scheduling)) break;
    const Grounds grounds = borrows ? Grounds::borrowed_node : Grounds::urgency;
    if (show(parts_.runs[run.allocation], grounds, stop_at)) return true;
  }
  return false;
}

bool Victims::may_have_victims(const Queue& queue) const {
  parts_.work.add();
  return &queue != &taker_.queue && (capped_ == nullptr || queue.is_within(*capped_));
}

bool Victims::any_over_share(const Visitor& stop_at) {
  const auto is_beyond = [](const Prospect& level) { return level.standing == Standing::beyond; };
  if (std::ranges::all_of(reclaimer_.levels, is_beyond)) return false;
  const Grounds grounds =
      appeal_ == Appeal::share_of_pool ? Grounds::fair_share : Grounds::share_of_nodes;
  for (const Queue* queue : reclaimer_.contest->over_share) {
    if (!may_have_victims(*queue) || !parts_.shares.may_lose_any(*queue, reclaimer_)) continue;
    for (const Evictable& entry : parts_.runs.on(pool_).evictable_by_queue[queue->id]) {
      if (entry.rank > option_.rank()) break;
      const Allocation& run = parts_.runs[entry.allocation];
      const bool is_kept = entry.rank == option_.rank() && is_protected(run);
      if (!is_kept && show(run, grounds, stop_at)) return true;
    }
  }
  return false;
}

// Other pools have not been divided, so their runs come in the order of their ranks.
bool Victims::any_borrower(const Pool& pool, const Visitor& stop_at) {
  const auto is_owed_by = [&](const Queue& queue) {
    return may_have_victims(queue) &&
           parts_.shares.guarantees().find_cover(pool_, taker_.queue.lineage_apart_from(queue),
                                                 taker_.charge().total) != nullptr;
  };
  const auto stops_at = [&](const Evictable& entry) {
    const Allocation& run = parts_.runs[entry.allocation];
    return (&pool == &pool_ || is_owed_by(*run.queue)) && show(run, Grounds::guarantee, stop_at);
  };
  const HostedRuns& hosted = parts_.runs.on(pool);
  if (&pool != &pool_) {
    return appeal_ == Appeal::guarantee && std::ranges::any_of(hosted.evictable, stops_at);
  }
  return std::ranges::any_of(parts_.shares.contests(pool).preemptible, [&](const Queue* queue) {
    return is_owed_by(*queue) &&
           (appeal_ == Appeal::guarantee ||
            parts_.shares.is_over(*reclaimer_.contest, *queue, reclaimer_.job)) &&
           std::ranges::any_of(hosted.evictable_by_queue[queue->id], stops_at);
  });
}

bool Victims::is_protected(const Allocation& run) const {
  const Protection& protection = run.protection;
  return protection.epoch != 0 &&
         (protection.epoch == parts_.changes.of(pool_).epoch ||
          protection.share <= parts_.shares.share(pool_, *run.queue).ceiling + share_tolerance);
}

bool Victims::show(const Allocation& run, Grounds grounds, const Visitor& stop_at) {
  parts_.work.add();
  const auto counts = [&](const Cap& cap) {
    return run.charge[cap.slot] > 0 && cap.counts(run.payer(), run.job_class);
  };
  if (!scope_.caps.empty() && std::ranges::none_of(scope_.caps, counts)) return false;
  if (!scope_.is_anywhere && !may_use(*run.node)) return false;
  Job& leader = parts_.jobs.leader(parts_.jobs[run.job]);
  if (shown_.contains(&leader)) return false;
  const Victim& victim = adopt(leader, grounds);
  return !is_sheltered(victim, {}) && stop_at(victim);
}

const Victim& Victims::adopt(Job& leader, Grounds grounds) {
  shown_.insert(&leader);
  Victim& victim = victims_.emplace_back(Victim{&leader,
                                                grounds,
                                                parts_.runs[leader.run].rank(),
                                                {},
                                                parts_.runs.charge_of(parts_.jobs, leader)});
  for (const Ref member : parts_.jobs.unit(leader)) {
    victim.allocations.push_back(&parts_.runs[parts_.jobs[member].run]);
  }
  parts_.work.add(3 * victim.allocations.size());
  return victim;
}

bool Victims::is_sheltered(const Victim& victim, const Toll& so_far) const {
  const Allocation& run = *victim.allocations.front();
  if (!run.queue->inherited.has_guarantees || victim.grounds <= Grounds::borrowed_node)
    return false;
  return std::ranges::any_of(run.queue->lineage_apart_from(taker_.queue), [&](const Queue* level) {
    Totals gone;
    gone.subtract(victim.charge.total);
    if (const auto lost = so_far.find(level); lost != so_far.end()) gone.subtract(lost->second.all);
    return parts_.shares.guarantees().cover(*run.pool, *level, victim.charge.total, gone);
  });
}

bool Victims::may_take(const Victim& victim, const Toll& so_far) const {
  const Queue& queue = *victim.allocations.front()->queue;
  if (is_sheltered(victim, so_far)) return false;
  if (victim.grounds == Grounds::fair_share || victim.grounds == Grounds::share_of_nodes) {
    return parts_.shares.may_lose(queue, so_far, victim.charge, reclaimer_);
  }
  return victim.grounds != Grounds::guarantee || appeal_ == Appeal::guarantee ||
         parts_.shares.is_over(*reclaimer_.contest, queue, reclaimer_.job, so_far);
}

bool Victims::take(const VictimList& victims, Toll& toll) const {
  Toll changed;
  for (const Victim* victim : victims) {
    const Allocation& run = *victim->allocations.front();
    if (!run.is_at_home()) continue;
    for (const Queue* level : run.queue->lineage) {
      if (const auto earlier = toll.find(level); earlier != toll.end()) changed.insert(*earlier);
    }
    if (!may_take(*victim, changed)) return false;
    for (const Queue* level : run.queue->lineage) {
      Losses& losses = changed[level];
      losses.all.add(victim->charge.total);
      if (run.job_class->rules.priority >= reclaimer_.priority) {
        losses.as_urgent.add(victim->charge.total);
      }
    }
  }
  for (auto& [queue, losses] : changed) toll[queue] = std::move(losses);
  return true;
}

bool Victims::may_use(const Node& node) const {
  return may_disturb_.includes({node.reserved_by}) && filter_.accepts(node) &&
         option_.members.may_use(node);
}

Room Victims::room_on(const Node& node) const {
  Room room = filter_.room_on(node);
  room.give_back(parts_.runs.leaving(node));
  return room;
}

}  // namespace berth::scheduler
