#include "scheduler/claims.h"

#include <algorithm>

#include "scheduler/evictions.h"

namespace berth::scheduler {
namespace {

void evict(World& world, const Bid& bid, const Option& option, const Victim& victim) {
  if (world.holdings[victim.job->run].phase == Phase::live)
    return begin_eviction(world, bid, option, victim);
  std::vector<const Node*> nodes;
  for (const Job* member : world.members_of(*victim.job)) {
    nodes.push_back(world.holdings[member->run].node);
  }
  withdraw_claim(world, *victim.job);
  for (const Node* node : nodes) update_withheld(world, *option.host, *node);
}

bool has_claim(World& world, const Job& job) {
  return job.run != no_ref && world.holdings[job.run].phase == Phase::claim;
}

enum class Readiness : std::uint8_t { ready, waiting, void_claim };

// `free` counts every claim as taken, so the room that is really there is `free` and the claims.
Readiness readiness_on(World& world, const Node& node, const Amounts& needed) {
  Amounts room = node.free;
  for (const Ref ref : node.runs) {
    if (world.holdings[ref].phase == Phase::claim) room.add(world.holdings[ref].need);
  }
  if (room.covers(needed)) return Readiness::ready;
  room.add(world.holdings.leaving(node));
  return room.covers(needed) ? Readiness::waiting : Readiness::void_claim;
}

Readiness readiness_of(World& world, const Job& leader) {
  const Holding& first = world.holdings[leader.run];
  const Executor& executor = world.site.executor(*first.node->cluster);
  const bool is_given_up = !executor.connected && world.now() >= executor.expected_until;
  if (executor.cluster->silent || executor.cordon || is_given_up || first.queue->spec.cordoned) {
    return Readiness::void_claim;
  }
  Readiness readiness = executor.connected ? Readiness::ready : Readiness::waiting;
  absl::flat_hash_map<const Node*, Amounts> needed_where_in_debt;
  for (const Ref ref : world.jobs.unit(leader)) {
    const Holding& claim = world.holdings[world.jobs[ref].run];
    if (!claim.node->takes_work()) return Readiness::void_claim;
    if (world.jobs[ref].pending_orders > 0) readiness = Readiness::waiting;
    if (claim.node->free.has_debts()) needed_where_in_debt[claim.node].add(claim.need);
  }
  for (const auto& [node, needed] : needed_where_in_debt) {
    readiness = std::max(readiness, readiness_on(world, *node, needed));
  }
  return readiness;
}

void open_runs(World& world, const Job& leader) {
  const Time ends = end_of(world.now(), world.lines.deadline_of(leader));
  for (const Ref ref : world.jobs.unit(leader)) {
    Job& job = world.jobs[ref];
    Holding& claim = world.holdings[job.run];
    const Cluster& cluster = *claim.node->cluster;
    claim.job_set = world.jobs.job_set(job);
    claim.sent_in = world.journal.batch();
    claim.run.id = world.run_ids.next_run(world.now());
    claim.run.job = job.id;
    claim.run.key = world.jobs.key(job);
    claim.run.executor_instance = world.site.executor(cluster).instance;
    claim.run.placement = std::make_shared<const Placement>(
        Placement{{cluster.name, claim.node->name}, claim.pool->name()});
    world.holdings.open(claim, ends);
    world.journal.open(job, claim.run);
  }
  for (const Ref ref : world.jobs.unit(leader)) {
    world.journal.send(lease_of(world, world.holdings[world.jobs[ref].run]));
  }
}

// A guest tolerates the taints of the node types that its class names at its priority.
std::vector<Toleration> guest_tolerations(const Site& site, const Holding& holding) {
  std::vector<Toleration> tolerations;
  for (const AwayNodeType& type : holding.job_class->rules.away_node_types) {
    if (type.priority != holding.run.scheduled_priority) continue;
    std::ranges::copy(site.tolerations_for(type), std::back_inserter(tolerations));
  }
  return tolerations;
}

}  // namespace

void place(World& world, Job& leader, const Bid& bid, const Option& option,
           const Decision& decision) {
  for (const Victim& victim : decision.victims) evict(world, bid, option, victim);

  if (Pool* reserved_in = find_reservation(world, bid.job)) {
    drop_reservation(*reserved_in);
    reserved_in->gain_room();
  }
  // Seats come in the order of the parts.
  absl::InlinedVector<std::size_t, 2> next_seat{0};
  for (const nodedb::GangPart& part : option.parts) {
    next_seat.push_back(next_seat.back() + part.members);
  }
  for (const Ref ref : world.jobs.unit(leader)) {
    Job& job = world.jobs[ref];
    const nodedb::Seat& seat =
        decision.seating[next_seat[bid.verdict.ask.part_of(world.jobs.key(job))]++];
    Holding claim = claim_for(world, bid, option, seat);
    claim.job = ref;
    if (decision.must_yield && option.host->reservation) {
      claim.passed = option.host->reservation->serial;
    }
    const Holding& added = world.holdings.add(std::move(claim));
    job.run = added.self;
    if (added.passed != 0) option.host->reservation->passers.push_back(added.self);
    update_withheld(world, *option.host, *seat.node);
  }
  world.lines.leave(leader);
  world.claimants.push_back({leader.id, leader.self});

  Site& site = world.site;
  site.starts.spend(site.config.rate_limit, bid.verdict.members, site.now());
  bid.queue.starts.spend(site.config.rate_limit_per_queue, bid.verdict.members, site.now());
  if (auto& room = site.executor(*decision.seating.front().node->cluster).room) {
    for (auto& [slot, left] : *room) left -= bid.verdict.total[slot];
    for (Pool& pool : site.all_pools()) ++pool.condition_version;
  }
}

void withdraw_claim(World& world, Job& member) {
  if (!has_claim(world, member)) return;
  for (const Ref ref : world.jobs.unit(member)) {
    world.holdings.release(world.holdings[std::exchange(world.jobs[ref].run, no_ref)]);
  }
  world.line_up(world.jobs.leader(member));
}

void settle_claims(World& world) {
  absl::flat_hash_set<JobId> waiting;
  std::erase_if(world.claimants, [&](jobdb::Ticket ticket) {
    Job* leader = world.jobs.find(ticket);
    if (leader == nullptr || !has_claim(world, *leader) || waiting.contains(ticket.id)) return true;
    const Readiness readiness = readiness_of(world, *leader);
    if (readiness == Readiness::ready) open_runs(world, *leader);
    if (readiness == Readiness::void_claim) withdraw_claim(world, *leader);
    if (readiness == Readiness::waiting) waiting.insert(ticket.id);
    return readiness != Readiness::waiting;
  });
}

Lease lease_of(World& world, const Holding& holding) {
  const Job& job = world.jobs[holding.job];
  Lease lease{.run = holding.run,
              .spec = job.spec,
              .job_set = holding.job_set,
              .preemptible = holding.job_class->rules.preemptible,
              .extra_tolerations = guest_tolerations(world.site, holding)};
  const jobdb::Gang* gang = world.jobs.gang(job);
  if (gang == nullptr) return lease;
  const auto id_of = [&](Ref member) { return world.jobs[member].id; };
  const Job& leader = world.jobs.leader(job);
  lease.gang = gang->spec;
  lease.gang_rank = static_cast<std::uint32_t>(
      std::ranges::lower_bound(gang->members, job.id, {}, id_of) - gang->members.begin());
  lease.gang_leader = leader.id;
  lease.gang_leader_run = world.holdings[leader.run].run.id;
  if (holding.node->shape != nullptr) {
    if (const std::string* value = holding.node->label(gang->spec->uniformity_label)) {
      lease.uniformity_value = *value;
    }
  }
  return lease;
}

}  // namespace berth::scheduler
