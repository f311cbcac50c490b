#include "scheduler/preemption/victim_finder.h"

#include <algorithm>

#include "scheduler/preemption/victim_search.h"

namespace berth::scheduler {
namespace {

constexpr std::size_t most_remembered_failures = 32;
constexpr Work least_remembered_work = 200;

}  // namespace

bool VictimFinder::Attempt::asks_as_much_as(const Attempt& other) const {
  if (special_job != other.special_job || option->rank() != other.option->rank() ||
      standing != other.standing || fullness < other.fullness || access != other.access ||
      may_disturb_reservation != other.may_disturb_reservation) {
    return false;
  }
  if (option == other.option) return true;
  const Members& mine = option->members;
  const Members& theirs = other.option->members;
  return mine.are_alike() && theirs.are_alike() && mine.count() >= theirs.count() &&
         mine.uniformity_label() == theirs.uniformity_label() &&
         mine.kinds().front().need.covers(theirs.kinds().front().need) &&
         *mine.kinds().front().nodes == *theirs.kinds().front().nodes;
}

std::optional<Rank> VictimFinder::reach_of(const Pool& pool, const Queue& queue, Rank rank,
                                           const Totals& job) const {
  const auto& evictable = parts_.runs.on(pool).evictable;
  if (evictable.empty()) return std::nullopt;
  if (parts_.shares.may_reclaim(pool, queue, job)) return rank + 1;
  const Rank lowest = evictable.begin()->rank;
  const bool outranks =
      is_borrower(lowest) || (lowest < rank && !pool.config.disable_urgency_scheduling);
  return outranks ? std::optional(rank) : std::nullopt;
}

bool VictimFinder::may_preempt(const Pool& pool, const Queue& queue, const LeastNeeds& needs) {
  if (parts_.runs.on(pool).evictable.empty()) return false;
  const Amounts need = needs.need();
  Totals job;
  job.add(need);
  const std::optional<Rank> reach = reach_of(pool, queue, needs.top_priority, job);
  if (!reach) return false;
  const ReclaimableRoom::Index& index = room_.below(pool, *reach);
  return std::ranges::any_of(pool.nodes->groups(), [&](const auto& entry) {
    return (bit_of(entry.second) & needs.groups) != 0 && index.of(entry.second).has_room(need);
  });
}

bool VictimFinder::may_preempt(const Candidate& candidate, const PoolOption& option) {
  const Pool& pool = *option.pool;
  if (option.is_guest || !candidate.charge().may_preempt || parts_.runs.on(pool).evictable.empty())
    return false;
  const Reservation* reservation = parts_.reservations.in(pool);
  const bool may_evict_backfilled = reservation != nullptr && reservation->job == candidate.job &&
                                    !reservation->backfilled.empty();
  const std::optional<Rank> reach =
      may_evict_backfilled
          ? option.rank() + 1
          : reach_of(pool, candidate.queue, option.rank(), candidate.charge().total);
  return reach && room_.may_fit(pool, *reach, option.members) && !may_have_victims_already(option);
}

// Claims are not stored, so after a restart the job's victims may be among the unknown runs.
bool VictimFinder::may_have_victims_already(const PoolOption& option) const {
  const Capacity& capacity = parts_.capacity;
  if (capacity.now() >= capacity.started() + recovery_period) return false;
  for (const Executor& executor : capacity.executors()) {
    for (const auto& [name, runs] : executor.nodes_with_unknown_runs) {
      parts_.work.add();
      const auto node = executor.cluster->nodes.find(name);
      if (node != executor.cluster->nodes.end() && option.members.may_use(node->second))
        return true;
    }
  }
  return false;
}

std::optional<Preemption> VictimFinder::find(const Candidate& candidate, const PoolOption& option) {
  const Pool& pool = *option.pool;
  Victims victims(parts_, candidate, option);
  const Reservation* reservation = parts_.reservations.in(pool);
  const Reclaimer& reclaimer = victims.reclaimer();
  Failures& failures = failures_[pool.id];
  const Version version = parts_.changes.of(pool).anything;
  if (failures.at != version) failures = {version};
  // The first has victims that others lack. The second spares its own queue, which others do not.
  const bool is_special =
      (reservation != nullptr && reservation->job == candidate.job) ||
      (reclaimer.prospect.standing != Standing::beyond &&
       parts_.shares.held(pool, candidate.queue) > reclaimer.entitlement + share_tolerance);
  Attempt attempt{candidate.verdict,
                  &option,
                  reclaimer.prospect.standing,
                  parts_.shares.fullness(pool, reclaimer),
                  victims.access(),
                  victims.may_disturb_reservation(),
                  is_special ? candidate.job : JobId()};
  const auto rules_out = [&](const Attempt& failed) { return attempt.asks_as_much_as(failed); };
  if (std::ranges::any_of(failures.attempts, rules_out)) return std::nullopt;

  const Work start = parts_.work.total();
  std::optional<Preemption> found = search(victims, candidate, option);
  if (found || parts_.work.since(start) < least_remembered_work) return found;
  std::erase_if(failures.attempts,
                [&](const Attempt& failed) { return failed.asks_as_much_as(attempt); });
  if (failures.attempts.size() < most_remembered_failures) {
    failures.attempts.push_back(std::move(attempt));
  }
  return std::nullopt;
}

std::optional<Preemption> VictimFinder::search(Victims& victims, const Candidate& candidate,
                                               const PoolOption& option) {
  const Members& members = option.members;
  RoomTally tally(option, parts_.work);
  if (Packing packing = find_unclaimed_room(victims, option, tally)) {
    return Preemption{std::move(packing.bindings)};
  }
  std::optional<VictimChoice> choice =
      members.count() == 1 ? choose_for_single(victims, members.kinds().front(), parts_.work)
                           : choose_for_gang(victims, members, tally, parts_.work);
  if (!choice) return std::nullopt;
  Preemption preemption{std::move(choice->bindings)};
  const bool was_displaced = parts_.jobs.find(candidate.job)->was_displaced;
  for (const Victim* victim : choice->victims) {
    preemption.victims.emplace_back(victim->leader, victim->grounds);
    if (!was_displaced || victim->rank != option.rank()) continue;
    preemption.protection = {parts_.changes.of(*option.pool).epoch,
                             victims.reclaimer().prospect.share};
  }
  return preemption;
}

// The room that is free, and that which stopping runs will leave and nobody has claimed.
Packing VictimFinder::find_unclaimed_room(Victims& victims, const PoolOption& option,
                                          RoomTally& tally) {
  const Members& members = option.members;
  const Runs& runs = parts_.runs;
  if (members.count() > 1) {
    const auto accepts = [&](const Cluster& cluster) { return victims.is_open(cluster); };
    if (victims.access() == nodedb::Access::reserved) {
      tally.offer_free_room(nodedb::Access::reserved, accepts);
    }
    tally.offer_free_room(nodedb::Access::open, accepts);
  }
  if (runs.on(*option.host).emptying.empty()) return {};
  for (Domain& domain : tally.domains()) {
    for (NodeRoom* offered : domain.nodes) {
      if (victims.may_use(*offered->node)) tally.add_room(*offered, runs.leaving(*offered->node));
    }
  }
  // As many from each group as could be needed, and then in an order that owes nothing to groups.
  std::vector<NodeRoom> emptying;
  for (const Kind& family : members.at_least()) {
    absl::flat_hash_map<const nodedb::NodeGroup*, std::uint32_t> taken;
    const auto is_enough = [&](Node& node) {
      if (runs.leaving(node).is_zero() || !victims.may_use(node)) return false;
      const Amounts& room = emptying.emplace_back(NodeRoom{&node, victims.room_on(node)}).room;
      return room.covers(family.need) && ++taken[node.group] >= members.count() &&
             members.needs_only_tightest();
    };
    room_.for_each_node(*option.host, ReclaimableRoom::lowest_rank, family, is_enough);
  }
  std::ranges::sort(emptying, [](const NodeRoom& a, const NodeRoom& b) {
    return nodedb::is_tighter(a.room, b.room) ||
           (!nodedb::is_tighter(b.room, a.room) && a.node->id < b.node->id);
  });
  for (const NodeRoom& each : emptying) {
    Packing packing = tally.pack_as_room_grows(tally.domain_of(tally.offer(*each.node, each.room)));
    if (packing) return packing;
  }
  return {};
}

Eviction VictimFinder::describe(Job& victim, Grounds grounds, const Candidate& taker,
                                const PoolOption& option) const {
  const Allocation& run = parts_.runs[victim.run];
  const Pool& pool = *option.pool;
  Eviction eviction{&victim, taker.job, {}, grounds == Grounds::used_reserved_room};
  switch (grounds) {
    case Grounds::used_reserved_room:
      eviction.grounds = "it was using reserved room, and is queued again at no cost";
      break;
    case Grounds::borrowed_node:
      eviction.grounds = fmt::format("it was borrowing a node of pool {}", pool.name());
      break;
    case Grounds::urgency:
      eviction.grounds = fmt::format("it is less urgent, at priority {} against {}",
                                     run.run.scheduled_priority, option.priority);
      break;
    case Grounds::fair_share:
      eviction.grounds =
          fmt::format("queue {} held {:.3g}% of pool {}, and its fair share is {:.3g}%",
                      run.queue->spec.name, 100 * parts_.shares.held(pool, *run.queue), pool.name(),
                      100 * parts_.shares.share(pool, *run.queue).entitlement);
      break;
  }
  return eviction;
}

}  // namespace berth::scheduler
