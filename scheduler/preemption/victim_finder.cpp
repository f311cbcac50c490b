#include "scheduler/preemption/victim_finder.h"

#include <algorithm>

#include "scheduler/preemption/cap_search.h"
#include "scheduler/preemption/victim_search.h"

namespace berth::scheduler {
namespace {

constexpr std::size_t most_remembered_failures = 32;
constexpr Work least_remembered_work = 200;
// A gang's preferred domain is worth so many times the runs that it would evict otherwise.
constexpr std::size_t most_cost_of_preference = 2;

}  // namespace

bool VictimFinder::Attempt::asks_as_much_as(const Attempt& other) const {
  if (special_job != other.special_job || option->rank() != other.option->rank() ||
      parent != other.parent || contest != other.contest || standings != other.standings ||
      fullness < other.fullness || passes != other.passes || may_disturb != other.may_disturb ||
      windows < other.windows) {
    return false;
  }
  if (option == other.option) return true;
  const Members& mine = option->members;
  const Members& theirs = other.option->members;
  // Only a resource that a job asks for gives it grounds.
  const Totals& asked = verdict->charge.total;
  for (Slot slot = 0; slot < asked.size(); ++slot) {
    if (asked[slot] > 0 && other.verdict->charge.total[slot] == 0) return false;
  }
  return mine.are_alike() && theirs.are_alike() && mine.count() >= theirs.count() &&
         theirs.kinds().front().need.is_plain() && !theirs.layout().is_asked &&
         mine.uniformity_label() == theirs.uniformity_label() &&
         mine.kinds().front().need.covers(theirs.kinds().front().need) &&
         *mine.kinds().front().nodes == *theirs.kinds().front().nodes;
}

std::optional<Rank> VictimFinder::reach_of(const Pool& pool, const Queue& queue, Rank rank,
                                           const Totals& job) const {
  const auto& evictable = parts_.runs.on(pool).evictable;
  if (evictable.empty()) return std::nullopt;
  if (queue.inherited.has_guarantees &&
      parts_.shares.guarantees().may_cover(pool, queue.lineage, job)) {
    return std::numeric_limits<Rank>::max();
  }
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
  const Reservation* own = parts_.reservations.of(candidate.job, pool);
  const bool may_evict_backfilled = own != nullptr && !own->backfilled.empty();
  std::optional<Rank> reach =
      reach_of(pool, candidate.queue, option.rank(), candidate.charge().total);
  if (may_evict_backfilled) reach = std::max(reach, std::optional(option.rank() + 1));
  return reach && room_.may_fit(pool, *reach, option.members) && !may_have_victims_already(option);
}

// Claims are not stored, so after a restart the job's victims may be among the unknown runs.
bool VictimFinder::may_have_victims_already(const PoolOption& option) const {
  const Capacity& capacity = parts_.capacity;
  if (capacity.now() >= capacity.loaded() + recovery_period) return false;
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

bool VictimFinder::may_preempt_under(const Cap& cap, const Queue& queue, std::int32_t priority,
                                     const Totals& job) const {
  if (cap.scope == Cap::Scope::floating || job[cap.slot] > cap.limit) return false;
  if (parts_.caps.holds_less_urgent_runs(cap, priority)) return true;
  const auto below_cap = std::span(queue.lineage).first(queue.depth - cap.on.queue->depth);
  return !below_cap.empty() && (parts_.shares.may_reclaim(*cap.on.pool, queue, job) ||
                                parts_.shares.guarantees().may_cover(*cap.on.pool, below_cap, job));
}

// Whether this round's victims are spared is not known yet, so it waits if only they are in its
// way.
bool VictimFinder::may_preempt_under(std::span<const Cap> caps, const Candidate& candidate,
                                     const PoolOption& option) const {
  const Totals& job = candidate.charge().total;
  const auto may_give_way = [&](const Cap& cap) {
    return may_preempt_under(cap, candidate.queue, option.priority, job);
  };
  const auto needs_victims = [&](const Cap& cap) { return cap.excess_with(job) > cap.evicted; };
  return !option.is_guest && candidate.charge().may_preempt &&
         std::ranges::any_of(caps, needs_victims) && std::ranges::all_of(caps, may_give_way) &&
         !may_have_victims_already(option);
}

absl::InlinedVector<std::pair<Appeal, const Contest*>, 4> VictimFinder::appeals_of(
    const Candidate& candidate, const PoolOption& option) const {
  const Pool& pool = *option.pool;
  const Queue& queue = candidate.queue;
  const Totals& job = candidate.charge().total;
  const Contests& contests = parts_.shares.contests(pool);
  absl::InlinedVector<std::pair<Appeal, const Contest*>, 4> appeals{
      {Appeal::share_of_pool, &contests.whole}};
  const Contest* own_nodes = contests.find_part(candidate.verdict->in(pool)->groups);
  if (own_nodes != nullptr && parts_.shares.may_reclaim(*own_nodes, queue, job)) {
    appeals.emplace_back(Appeal::share_of_own_nodes, own_nodes);
  }
  if (queue.inherited.has_guarantees &&
      parts_.shares.guarantees().find_cover(pool, queue.lineage, job) != nullptr &&
      parts_.jobs.find(candidate.job)->reclaimed_in != parts_.changes.of(pool).short_epoch()) {
    appeals.emplace_back(Appeal::guarantee_from_over_share, &contests.whole);
    appeals.emplace_back(Appeal::guarantee, &contests.whole);
  }
  return appeals;
}

std::optional<Preemption> VictimFinder::find(const Candidate& candidate, const PoolOption& option) {
  const auto runs_killed_by = [&](const Preemption& preemption) {
    std::size_t runs = 0;
    for (const ChosenVictim& victim : preemption.victims)
      runs += parts_.jobs.unit(*victim.leader).size();
    return runs;
  };
  for (const auto& [appeal, contest] : appeals_of(candidate, option)) {
    Victims victims(parts_, candidate, option, appeal, *contest);
    std::optional<Preemption> found = appeal <= Appeal::share_of_own_nodes
                                          ? search_unless_hopeless(victims, candidate, option)
                                          : search(victims, option);
    if (!found) continue;
    // If runs must go anyway, it is those that leave the gang the domain that it prefers.
    if (option.in_preferred_domain != nullptr && !found->victims.empty()) {
      Victims together(parts_, candidate, *option.in_preferred_domain, appeal, *contest);
      std::optional<Preemption> better = search(together, *option.in_preferred_domain);
      if (better && runs_killed_by(*better) <= most_cost_of_preference * runs_killed_by(*found)) {
        found = std::move(better);
      }
    }
    set_terms(*found, candidate, option);
    return found;
  }
  return std::nullopt;
}

// Victims under the caps are tried for the room first, since those have to go anyway.
std::optional<Preemption> VictimFinder::find_under(std::span<const Cap> caps,
                                                   const Candidate& candidate,
                                                   const PoolOption& option,
                                                   const std::optional<Preemption>& in_free_room) {
  for (const auto& [appeal, contest] : appeals_of(candidate, option)) {
    std::optional<Preemption> found = in_free_room;
    for (const VictimScope& scope : {VictimScope{caps}, VictimScope{}}) {
      if (found) break;
      Victims for_room(parts_, candidate, option, appeal, *contest, scope);
      found = search(for_room, option);
    }
    if (!found) continue;
    Victims anywhere(parts_, candidate, option, appeal, *contest, {caps, /*is_anywhere=*/true});
    VictimList all;
    for (const ChosenVictim& each : std::exchange(found->victims, {})) {
      all.push_back(&anywhere.adopt(*each.leader, each.grounds));
    }
    const auto more = choose_for_caps(anywhere, caps, candidate.charge().total, all);
    if (!more) continue;
    all.insert(all.end(), more->begin(), more->end());
    for (const Victim* victim : all) {
      const auto relieved =
          std::ranges::find_if(caps, [&](const Cap& cap) { return relief_of(*victim, cap) > 0; });
      found->victims.push_back(
          {victim->leader, victim->grounds, relieved == caps.end() ? nullptr : relieved->on.queue});
    }
    set_terms(*found, candidate, option);
    return found;
  }
  return std::nullopt;
}

void VictimFinder::set_terms(Preemption& preemption, const Candidate& candidate,
                             const PoolOption& option) const {
  const Pool& pool = *option.pool;
  const bool was_displaced = parts_.jobs.find(candidate.job)->was_displaced;
  for (const ChosenVictim& victim : preemption.victims) {
    preemption.terms.uses_guarantee |= victim.grounds == Grounds::guarantee;
    if (!was_displaced || parts_.runs[victim.leader->run].rank() != option.rank()) continue;
    preemption.terms.protection = {
        parts_.changes.of(pool).epoch,
        parts_.shares.held(pool, candidate.queue, candidate.charge().total)};
  }
}

std::optional<Preemption> VictimFinder::search_unless_hopeless(Victims& victims,
                                                               const Candidate& candidate,
                                                               const PoolOption& option) {
  const Pool& pool = *option.pool;
  const Queue& queue = candidate.queue;
  const Reclaimer& reclaimer = victims.reclaimer();
  Failures& failures = failures_[pool.id];
  const Version version = parts_.changes.of(pool).anything;
  if (failures.at != version) failures = {version};
  // The first two have victims that others lack. The third spares its own queue, which others do
  // not.
  const bool is_special = parts_.reservations.of(candidate.job, pool) != nullptr ||
                          !queue.spec.guarantees.empty() ||
                          (reclaimer.levels.front().standing != Standing::beyond &&
                           parts_.shares.is_over(*reclaimer.contest, queue, reclaimer.job));
  Attempt attempt{
      .verdict = candidate.verdict,
      .option = &option,
      .parent = queue.parent,
      .contest = reclaimer.contest,
      .fullness = parts_.shares.fullness(reclaimer),
      .passes = victims.filter().passes,
      .may_disturb = victims.may_disturb(),
      .windows = parts_.capacity.maintenance().count_beginning_before(victims.filter().ends_by),
      .special_job = is_special ? candidate.job : JobId()};
  for (const Prospect& level : reclaimer.levels) attempt.standings.push_back(level.standing);
  const auto rules_out = [&](const Attempt& failed) { return attempt.asks_as_much_as(failed); };
  if (std::ranges::any_of(failures.attempts, rules_out)) return std::nullopt;

  const Work start = parts_.work.total();
  std::optional<Preemption> found = search(victims, option);
  if (found || parts_.work.since(start) < least_remembered_work) return found;
  std::erase_if(failures.attempts,
                [&](const Attempt& failed) { return failed.asks_as_much_as(attempt); });
  if (failures.attempts.size() < most_remembered_failures) {
    failures.attempts.push_back(std::move(attempt));
  }
  return std::nullopt;
}

std::optional<Preemption> VictimFinder::search(Victims& victims, const PoolOption& option) {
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
  for (const Victim* victim : choice->victims) {
    preemption.victims.push_back({victim->leader, victim->grounds});
  }
  return preemption;
}

// The room that is free, and that which stopping runs will leave and nobody has claimed.
Packing VictimFinder::find_unclaimed_room(Victims& victims, const PoolOption& option,
                                          RoomTally& tally) {
  const Members& members = option.members;
  const Runs& runs = parts_.runs;
  if (members.count() > 1) tally.offer_free_room(victims.filter());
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
      const Room& room = emptying.emplace_back(NodeRoom{&node, victims.room_on(node)}).room;
      return room.covers(family.need) && ++taken[node.group] >= members.count() &&
             members.needs_only_tightest();
    };
    room_.for_each_node(*option.host, ReclaimableRoom::lowest_rank, family, is_enough);
  }
  std::ranges::sort(emptying, [](const NodeRoom& a, const NodeRoom& b) {
    return nodedb::is_tighter(a.room.amounts, b.room.amounts) ||
           (!nodedb::is_tighter(b.room.amounts, a.room.amounts) && a.node->id < b.node->id);
  });
  for (const NodeRoom& each : emptying) {
    Packing packing = tally.pack_as_room_grows(tally.domain_of(tally.offer(*each.node, each.room)));
    if (packing) return packing;
  }
  return {};
}

Eviction VictimFinder::describe(const ChosenVictim& victim, const Candidate& taker,
                                const PoolOption& option) const {
  const Allocation& run = parts_.runs[victim.leader->run];
  const Pool& pool = *option.pool;
  Eviction eviction{victim.leader,
                    taker.job,
                    {},
                    victim.grounds == Grounds::used_reserved_room,
                    victim.capped != nullptr};
  switch (victim.grounds) {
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
    case Grounds::share_of_nodes:
      eviction.grounds =
          fmt::format("queue {} held more than its fair share of the nodes that suit that job",
                      run.queue->spec.name);
      break;
    case Grounds::guarantee: {
      const Queue* owner =
          parts_.shares.guarantees().find_cover(pool, taker.queue.lineage, taker.charge().total);
      eviction.grounds = fmt::format("it was borrowing room that is guaranteed to queue {}",
                                     (owner == nullptr ? taker.queue : *owner).spec.name);
      break;
    }
  }
  if (victim.capped != nullptr) {
    eviction.grounds +=
        fmt::format(", and a cap of queue {} was reached", victim.capped->spec.name);
  }
  return eviction;
}

}  // namespace berth::scheduler
