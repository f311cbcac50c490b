#include "scheduler/evictions.h"

#include <algorithm>
#include <ranges>

#include "scheduler/endings.h"
#include "scheduler/fair_share.h"

namespace berth::scheduler {
namespace {

std::string word_grounds(const Option& option, const Holding& victim, Grounds grounds) {
  Pool& pool = *option.pool;
  switch (grounds) {
    case Grounds::passed_reservation:
      return "it was using reserved room, and is queued again at no cost";
    case Grounds::borrowed_node:
      return fmt::format("it was borrowing a node of pool {}", pool.name());
    case Grounds::urgency:
      return fmt::format("it is less urgent, at priority {} against {}",
                         victim.run.scheduled_priority, option.priority);
    case Grounds::fair_share:
      break;
  }
  const Account& account = pool.account(*victim.queue);
  return fmt::format("queue {} held {:.3g}% of pool {}, and its fair share is {:.3g}%",
                     victim.queue->spec.name, 100 * share_of(pool, account.usage.allocated),
                     pool.name(), 100 * account.entitlement);
}

// A victim that will be queued again goes on wanting its room, which keeps the entitlements still.
void count_as_queued(const Job& job, const Holding& holding, bool is_free, int sign) {
  if (!job.requeue_if_preempted && !is_free) return;
  Account& account = holding.pool->account(*holding.queue);
  account.usage.queued.add(holding.charge, sign);
  usage_of(account, *holding.job_class).queued.add(holding.charge, sign);
}

// A claim on one of the victim's nodes that would lack room if the victim stayed.
const Job* find_needy_job(World& world, const PendingEviction& eviction) {
  absl::flat_hash_map<const Node*, Amounts> rooms;
  const auto members = world.members_of(*eviction.victim);
  for (const Job* member : members) {
    const Holding& holding = world.holdings[member->run];
    const auto [room, is_new] = rooms.try_emplace(holding.node, holding.node->free);
    if (is_new) room->second.add(world.holdings.leaving(*holding.node));
    room->second.subtract(holding.need);
  }
  const Job* needy = nullptr;
  for (const Job* member : members) {
    const Node& node = *world.holdings[member->run].node;
    for (const Ref ref : node.runs) {
      const Holding& claim = world.holdings[ref];
      if (claim.phase != Phase::claim) continue;
      Amounts room = rooms.at(&node);
      room.add(claim.need);
      if (room.covers(claim.need)) continue;
      needy = &world.jobs.leader(world.jobs[claim.job]);
      if (needy->id == eviction.for_job) return needy;
    }
  }
  return needy;
}

// Others may have used what the victim left of a cap.
bool may_stay(World& world, const Job& victim) {
  const Holding& holding = world.holdings[victim.run];
  const VerdictPtr verdict = world.assigner.judge(world.lines.ask_of(victim));
  return !exceeds_any_cap(world.site, *verdict, *holding.queue, *holding.pool);
}

}  // namespace

void begin_eviction(World& world, const Bid& bid, const Option& option, const Victim& victim) {
  world.evictions.push_back({victim.job, bid.job,
                             word_grounds(option, world.holdings[victim.job->run], victim.grounds),
                             victim.grounds == Grounds::passed_reservation});
  for (const Job* member : world.members_of(*victim.job)) {
    Holding& holding = world.holdings[member->run];
    world.holdings.begin_stopping(holding);
    count_as_queued(*member, holding, world.evictions.back().is_free, 1);
    update_withheld(world, *option.host, *holding.node);
  }
}

void settle_evictions(World& world) {
  // Later victims were dearer, so they are the first to be spared.
  const std::vector<PendingEviction> evictions = std::exchange(world.evictions, {});
  for (const PendingEviction& eviction : evictions | std::views::reverse) {
    const Job* needy = find_needy_job(world, eviction);
    const bool is_spared = needy == nullptr && may_stay(world, *eviction.victim);
    const std::uint32_t deadline = world.lines.deadline_of(*eviction.victim);
    for (const Job* member : world.members_of(*eviction.victim)) {
      Holding& holding = world.holdings[member->run];
      count_as_queued(*member, holding, eviction.is_free, -1);
      if (!is_spared && !eviction.is_free) holding.passed = 0;
      world.holdings.edit(holding, [&](Holding& edited) {
        edited.phase = Phase::live;
        edited.ends = end_of(edited.run.leased_at, deadline);
      });
      holding.host->dirty = true;
    }
    if (is_spared) continue;
    const Job& taker = needy != nullptr ? *needy : *world.jobs.find(eviction.for_job);
    const std::string message =
        fmt::format("Preempted for job {} of queue {}: {}.", to_text(taker.id),
                    world.queue_of(taker).spec.name, eviction.grounds);
    preempt_job(world, *eviction.victim,
                {.failure = jobdb::make_failure(Cause::evicted, message),
                 .for_job = taker.id,
                 .is_free = eviction.is_free});
  }
}

}  // namespace berth::scheduler
