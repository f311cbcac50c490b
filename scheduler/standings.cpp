#include "scheduler/standings.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "scheduler/fair_share.h"
#include "scheduler/limits.h"

namespace berth::scheduler {
namespace {

// A lane's times are read from this many of its jobs, evenly spaced.
constexpr std::size_t most_samples = 256;

template <typename Number>
NamedAmounts<Number> named(const Site& site, nodedb::Dense<Number> amounts, bool with_pods) {
  if (!with_pods) amounts.set(nodedb::pods_slot, 0);
  return site.fleet.slots().to_named(amounts);
}

bool limits_pods(const Node& node) {
  return node.allocatable[nodedb::pods_slot] != nodedb::boundless;
}

// Claims are left out: they are promises, and may overlap the runs that they wait for.
std::pair<Amounts, std::uint32_t> held_on(World& world, const Node& node) {
  Amounts held = node.taken;
  auto runs = static_cast<std::uint32_t>(node.runs.size());
  for (std::size_t index = 0; !world.claimants.empty() && index < node.runs.size(); ++index) {
    const Holding& holding = world.holdings[node.runs[index]];
    if (holding.phase != Phase::claim) continue;
    held.subtract(holding.need);
    --runs;
  }
  return {held, runs};
}

struct PoolSums {
  std::uint64_t nodes = 0;
  Totals capacity;
  Totals available;
  Totals allocated;
  bool limits_pods = true;
};

ClusterStanding standing_of(World& world, const Executor& executor, Time now) {
  const Site& site = world.site;
  ClusterStanding standing{.name = executor.cluster->name,
                           .last_heard = executor.last_heard,
                           .silent = now - executor.last_heard > site.config.executor_timeout,
                           .cordon = executor.cordon};
  std::map<std::string_view, PoolSums> pools;
  for (const auto& [name, node] : executor.cluster->nodes) {
    const auto [held, runs] = held_on(world, node);
    standing.runs += runs;
    if (node.shape == nullptr) continue;
    PoolSums& sums = pools[node.shape->pool];
    ++sums.nodes;
    sums.capacity.add(node.allocatable);
    sums.allocated.add(held);
    sums.limits_pods = sums.limits_pods && limits_pods(node);
    if (node.unschedulable || node.cordoned) continue;
    Amounts available = node.allocatable;
    available.subtract(node.foreign);
    sums.available.add(available.without_debts());
  }
  for (const auto& [name, sums] : pools) {
    standing.pools.push_back({std::string(name), sums.nodes,
                              named(site, sums.capacity, sums.limits_pods),
                              named(site, sums.available, sums.limits_pods),
                              named(site, sums.allocated, sums.limits_pods)});
  }
  return standing;
}

void add_groups(World& world, Queue& queue, const Verdict& verdict, std::uint64_t units,
                std::vector<Time> times, std::vector<QueuedGroup>& groups) {
  std::vector<std::string> pools;
  for (const PoolVerdict& each : verdict.pools) {
    if (each.fit != Fit::fits || find_impossible_cap(world.site, verdict, queue, *each.pool))
      continue;
    pools.push_back(each.pool->name());
  }
  std::ranges::sort(times);
  Duration after_oldest{0};
  for (const Time time : times) after_oldest += time - times.front();
  for (const Ask::Part& part : verdict.ask.parts) {
    groups.push_back({queue.spec.name, part.key, pools, units * part.members, times.front(),
                      times[times.size() / 2], times.back(),
                      times.front() + after_oldest / std::ssize(times)});
  }
}

std::vector<Time> sample_times(const Lane& lane) {
  std::vector<Time> times;
  const std::size_t stride = lane.jobs.size() / most_samples + 1;
  Time oldest = Time::max();
  Time newest;
  std::size_t index = 0;
  for (const Place& place : lane.jobs) {
    const Time submitted = place.job.made_at();
    oldest = std::min(oldest, submitted);
    newest = std::max(newest, submitted);
    if (index++ % stride == 0) times.push_back(submitted);
  }
  if (stride > 1) times.insert(times.end(), {oldest, newest});
  return times;
}

// The leaders of queued jobs that are in no lane.
std::vector<Job*> find_outside_lanes(World& world) {
  std::vector<Job*> leaders;
  absl::flat_hash_set<const Job*> seen;
  const auto include = [&](JobId id) {
    const Job* job = world.jobs.find(id);
    if (job == nullptr || job->state != JobState::queued) return;
    Job& leader = world.jobs.leader(*job);
    if (leader.lane == no_ref && seen.insert(&leader).second) leaders.push_back(&leader);
  };
  for (const auto& [time, id] : world.parked) include(id);
  for (const jobdb::Ticket& claimant : world.claimants) include(claimant.id);
  return leaders;
}

}  // namespace

std::vector<QueueStanding> queue_standings(World& world) {
  for (Pool* pool : world.site.known_pools()) divide(world.site, world.holdings, *pool);
  std::vector<std::uint64_t> unjudged(world.site.queues().size());
  for (const Job* leader : find_outside_lanes(world)) {
    if (leader->awaiting_verdict)
      unjudged[world.jobs.queue_id(*leader)] += world.jobs.unit(*leader).size();
  }
  std::vector<QueueStanding> standings;
  for (const Queue& queue : world.site.queues()) {
    if (!queue.exists) continue;
    const std::uint64_t queued = world.jobs.find_roster(queue.spec.name)->jobs - queue.running_jobs;
    QueueStanding& standing = standings.emplace_back(QueueStanding{
        queue.spec.name, queue.weight(), queued,
        std::min(queued, unjudged[queue.id] + queue.arrivals.size()), queue.running_jobs});
    for (const Pool* pool : world.site.known_pools()) {
      const Account* account =
          queue.id < pool->accounts.size() ? pool->accounts[queue.id].get() : nullptr;
      if (account == nullptr || account->fair_share == 0) continue;
      standing.pools.push_back({pool->name(), account->fair_share, account->entitlement,
                                share_of(*pool, account->usage.allocated), account->demand,
                                account->capped_demand, account->queued_jobs, account->running_jobs,
                                named(world.site, account->usage.allocated, false)});
    }
  }
  std::ranges::sort(standings, {}, &QueueStanding::name);
  return standings;
}

std::vector<ClusterStanding> cluster_standings(World& world, Time now) {
  std::vector<ClusterStanding> standings;
  for (const auto& [name, cluster] : world.site.fleet.clusters()) {
    if (cluster->shape) standings.push_back(standing_of(world, world.site.executor(*cluster), now));
  }
  return standings;
}

std::vector<NodeStanding> node_standings(World& world, std::string_view executor,
                                         std::string_view pool, std::string_view name) {
  static const NodeCondition healthy;
  std::vector<NodeStanding> standings;
  for (const auto& [cluster_name, cluster] : world.site.fleet.clusters()) {
    if (!executor.empty() && executor != cluster_name) continue;
    const auto [first, last] = name.empty()
                                   ? std::pair(cluster->nodes.begin(), cluster->nodes.end())
                                   : cluster->nodes.equal_range(name);
    for (const auto& [node_name, node] : std::ranges::subrange(first, last)) {
      if (node.shape == nullptr || (!pool.empty() && pool != node.shape->pool)) continue;
      const auto condition = cluster->conditions->find(node_name);
      const auto [held, runs] = held_on(world, node);
      standings.push_back({{cluster_name, node_name},
                           node.shape->pool,
                           node.shape->allocatable,
                           named(world.site, held, limits_pods(node)),
                           condition == cluster->conditions->end() ? healthy : condition->second,
                           node.cordoned,
                           runs});
    }
  }
  return standings;
}

std::vector<QueuedGroup> group_queued_jobs(World& world) {
  std::vector<QueuedGroup> groups;
  for (Queue& queue : world.site.queues()) {
    for (const auto& [first, lane] : queue.lanes) {
      add_groups(world, queue, lane->verdict(), lane->jobs.size(), sample_times(*lane), groups);
    }
  }
  for (const Job* leader : find_outside_lanes(world)) {
    if (leader->awaiting_verdict) continue;
    add_groups(world, world.queue_of(*leader), *verdict_of(world, *leader), 1,
               {leader->id.made_at()}, groups);
  }
  return groups;
}

std::vector<JobId> first_in_line(const Queue& queue, std::size_t count) {
  std::vector<Place> places;
  std::size_t lanes = 0;
  for (const auto& [first, lane] : queue.lanes) {
    if (lanes++ == count) break;
    const absl::btree_set<Place>& jobs = lane->jobs;
    std::copy_n(jobs.begin(), std::min(count, jobs.size()), std::back_inserter(places));
  }
  std::ranges::sort(places);
  std::vector<JobId> ids;
  for (std::size_t index = 0; index < std::min(count, places.size()); ++index) {
    ids.push_back(places[index].job);
  }
  return ids;
}

}  // namespace berth::scheduler
