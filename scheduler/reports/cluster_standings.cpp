#include "scheduler/reports/cluster_standings.h"

#include <map>
#include <ranges>

namespace berth::scheduler {
namespace {

template <typename Number>
NamedAmounts<Number> named(const Capacity& capacity, nodedb::Dense<Number> amounts,
                           bool with_pods) {
  if (!with_pods) amounts.set(nodedb::pods_slot, 0);
  return capacity.fleet().slots().to_named(amounts);
}

bool limits_pods(const Node& node) {
  return node.allocatable[nodedb::pods_slot] != nodedb::boundless;
}

// Claims are left out: they are promises, and may overlap the runs that they wait for.
std::pair<Amounts, std::uint32_t> held_on(const Capacity& capacity, const Runs& runs,
                                          const Node& node) {
  Amounts held = node.taken;
  auto count = static_cast<std::uint32_t>(node.runs.size());
  if (capacity.executor(*node.cluster).claimed.is_zero()) return {held, count};
  for (const Ref ref : node.runs) {
    if (runs[ref].phase != Phase::claim) continue;
    held.subtract(runs[ref].need);
    --count;
  }
  return {held, count};
}

struct PoolSums {
  std::uint64_t nodes = 0;
  Totals capacity;
  Totals available;
  Totals allocated;
  bool limits_pods = true;
};

ClusterStanding standing_of(const Capacity& capacity, const Runs& runs, const Executor& executor,
                            Time now) {
  ClusterStanding standing{.name = executor.cluster->name,
                           .last_heard = executor.last_heard,
                           .silent = now - executor.last_heard > capacity.config().executor_timeout,
                           .cordon = executor.cordon};
  std::map<std::string_view, PoolSums> pools;
  for (const auto& [name, node] : executor.cluster->nodes) {
    const auto [held, count] = held_on(capacity, runs, node);
    standing.runs += count;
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
                              named(capacity, sums.capacity, sums.limits_pods),
                              named(capacity, sums.available, sums.limits_pods),
                              named(capacity, sums.allocated, sums.limits_pods)});
  }
  return standing;
}

}  // namespace

std::vector<ClusterStanding> cluster_standings(const Capacity& capacity, const Runs& runs,
                                               Time now) {
  std::vector<ClusterStanding> standings;
  for (const auto& [name, cluster] : capacity.fleet().clusters()) {
    if (cluster->shape)
      standings.push_back(standing_of(capacity, runs, capacity.executor(*cluster), now));
  }
  return standings;
}

std::vector<NodeStanding> node_standings(const Capacity& capacity, const Runs& runs,
                                         std::string_view executor, std::string_view pool,
                                         std::string_view name) {
  static const NodeCondition healthy;
  std::vector<NodeStanding> standings;
  for (const auto& [cluster_name, cluster] : capacity.fleet().clusters()) {
    if (!executor.empty() && executor != cluster_name) continue;
    const auto [first, last] = name.empty()
                                   ? std::pair(cluster->nodes.begin(), cluster->nodes.end())
                                   : cluster->nodes.equal_range(name);
    for (const auto& [node_name, node] : std::ranges::subrange(first, last)) {
      if (node.shape == nullptr || (!pool.empty() && pool != node.shape->pool)) continue;
      const auto condition = cluster->conditions->find(node_name);
      const auto [held, count] = held_on(capacity, runs, node);
      standings.push_back({{cluster_name, node_name},
                           node.shape->pool,
                           node.shape->allocatable,
                           named(capacity, held, limits_pods(node)),
                           condition == cluster->conditions->end() ? healthy : condition->second,
                           node.cordoned,
                           count,
                           cluster->silent});
    }
  }
  return standings;
}

}  // namespace berth::scheduler
