// The part of Plan that decides what a commit hands out.

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_set.h>

#include "scheduler/plan/plan.h"

namespace berth::scheduler {

void Plan::commit(const Effects& effects) {
  settle_evictions(effects);
  settle_claims(effects);
}

void Plan::settle_evictions(const Effects& effects) {
  // Later victims were dearer, so they are the first to be spared. What a cap has room for is known
  // only once the others are settled.
  std::vector<Eviction> evictions = std::exchange(evictions_, {});
  std::ranges::stable_partition(evictions, &Eviction::is_for_cap);
  for (Eviction& eviction : evictions | std::views::reverse) settle(eviction, effects);
}

void Plan::settle(Eviction& eviction, const Effects& effects) {
  const Job* needy = find_needy_job(eviction);
  if (needy == nullptr && eviction.is_for_cap) needy = find_job_in_need_of_cap(eviction);
  const bool is_spared = needy == nullptr;
  for (const Ref ref : parts_.jobs.unit(*eviction.victim)) {
    Allocation& run = parts_.runs[parts_.jobs[ref].run];
    count_victim(run, eviction, -1);
    remember(run);
    parts_.runs.edit(run, [&](Allocation& edited) {
      edited.phase = Phase::live;
      edited.expect(edited.expected_seconds);
      if (!is_spared && !eviction.is_free) edited.yields_to = 0;
    });
    parts_.changes.wake(*run.host);
  }
  if (is_spared) return;
  eviction.for_job = needy->id;
  set(eviction.victim->was_displaced, true);
  effects.preempt(eviction);
}

// If the victim's caps have no room for it to stay: the job that it was evicted for, or else the
// latest claim that could have taken its part.
const Job* Plan::find_job_in_need_of_cap(const Eviction& eviction) const {
  const Allocation& run = parts_.runs[eviction.victim->run];
  const Charge charge = parts_.runs.charge_of(parts_.jobs, *eviction.victim);
  if (parts_.caps.list_reached(run.payer(), charge, eviction.for_job).empty()) return nullptr;
  const Job* taker = parts_.jobs.find(eviction.for_job);
  if (taker != nullptr && has_claim(*taker)) return taker;
  for (const jobdb::Ticket ticket : claimants_ | std::views::reverse) {
    const Job* other = parts_.jobs.find(ticket);
    if (other != nullptr && has_claim(*other) &&
        parts_.runs[other->run].queue->lineage.back() == run.queue->lineage.back()) {
      return other;
    }
  }
  return nullptr;
}

// A claim on one of the victim's nodes that would lack room if the victim stayed.
const Job* Plan::find_needy_job(const Eviction& eviction) const {
  const Runs& runs = parts_.runs;
  std::vector<const Node*> nodes;
  absl::flat_hash_map<const Node*, Room> rooms;
  for (const Ref ref : parts_.jobs.unit(*eviction.victim)) {
    const Allocation& run = runs[parts_.jobs[ref].run];
    const auto [room, is_new] = rooms.try_emplace(run.node, run.node->room());
    if (is_new) room->second.give_back(runs.leaving(*nodes.emplace_back(run.node)));
    room->second.subtract(run.holding());
  }
  // The job that it was evicted for, or else the latest.
  std::tuple<bool, std::uint64_t, const Job*> neediest{};
  for (const Node* node : nodes) {
    for (const Ref ref : node->runs) {
      const Allocation& claim = runs[ref];
      if (claim.phase != Phase::claim || rooms.at(node).is_solvent_in(claim.holding())) continue;
      const Job* needy = &parts_.jobs.leader(parts_.jobs[claim.job]);
      neediest = std::max(neediest, {needy->id == eviction.for_job, claim.serial, needy});
    }
  }
  return std::get<const Job*>(neediest);
}

void Plan::settle_claims(const Effects& effects) {
  absl::flat_hash_set<JobId> waiting;
  std::erase_if(claimants_, [&](jobdb::Ticket ticket) {
    Job* leader = parts_.jobs.find(ticket);
    if (leader == nullptr || !has_claim(*leader) || waiting.contains(ticket.id)) return true;
    const Readiness readiness = readiness_of(*leader);
    if (readiness == Readiness::ready) effects.lease(*leader);
    if (readiness == Readiness::impossible) withdraw_claim(*leader);
    if (readiness == Readiness::waiting) waiting.insert(ticket.id);
    return readiness != Readiness::waiting;
  });
}

Plan::Readiness Plan::readiness_of(const Job& leader) const {
  const Allocation& first = parts_.runs[leader.run];
  const Executor& executor = parts_.capacity.executor(*first.node->cluster);
  const bool is_given_up = !executor.connected && parts_.capacity.now() >= executor.expected_until;
  if (executor.cluster->silent || executor.cordon || is_given_up || first.queue->is_cordoned()) {
    return Readiness::impossible;
  }
  if (first.queue->inherited.has_caps &&
      parts_.caps.is_overdrawn(first.payer(), parts_.runs.charge_of(parts_.jobs, leader))) {
    return Readiness::impossible;
  }
  Readiness readiness = executor.connected ? Readiness::ready : Readiness::waiting;
  absl::flat_hash_map<const Node*, Holding> needed_where_in_doubt;
  for (const Ref ref : parts_.jobs.unit(leader)) {
    const Allocation& claim = parts_.runs[parts_.jobs[ref].run];
    if (!claim.node->takes_work() ||
        claim.node->closes_at <
            expected_end(parts_.capacity.now(), parts_.jobs[ref].deadline_seconds)) {
      return Readiness::impossible;
    }
    if (parts_.jobs[ref].pending_commands > 0) readiness = Readiness::waiting;
    if (claim.node->free.has_debts() || !claim.node->shared.empty()) {
      needed_where_in_doubt[claim.node].add(claim.holding());
    }
  }
  for (const auto& [node, needed] : needed_where_in_doubt) {
    readiness = std::max(readiness, readiness_on(*node, needed));
  }
  return readiness;
}

// `free` counts every claim as taken, so the room that is really there is `free` and the claims.
Plan::Readiness Plan::readiness_on(const Node& node, const Holding& needed) const {
  Room room = node.room();
  if (room.is_solvent_in(needed)) return Readiness::ready;
  for (const Ref ref : node.runs) {
    if (parts_.runs[ref].phase == Phase::claim) room.give_back(parts_.runs[ref].holding());
  }
  room.subtract(needed);
  if (room.is_solvent_in(needed)) return Readiness::ready;
  room.give_back(parts_.runs.leaving(node));
  return room.is_solvent_in(needed) ? Readiness::waiting : Readiness::impossible;
}

}  // namespace berth::scheduler
