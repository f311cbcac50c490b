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
  Wide free_gpus = 0;
  Wide unusable_gpus = 0;
  std::uint64_t shared_gpus = 0;
  // By level, each domain's idle nodes and free whole GPUs.
  std::vector<
      absl::flat_hash_map<const nodedb::TopologyDomain*, std::pair<std::uint32_t, std::uint64_t>>>
      domains;

  void count_room(const Node& node, bool takes_work, const Scorer& scorer) {
    const Room room = node.room();
    shared_gpus += room.shared.size();
    const Amount free = takes_work ? room.for_many_pods()[nodedb::gpu_slot] : 0;
    const Amount unusable = takes_work ? scorer.unusable_gpus(node) : 0;
    free_gpus += free;
    unusable_gpus += unusable;
    // Where there are GPUs, a gang is after those.
    const bool is_for_gangs = node.allocatable[nodedb::gpu_slot] > 0 ||
                              node.group->pool->capacity()[nodedb::gpu_slot] == 0;
    domains.resize(node.domains.size());
    for (std::size_t level = 0; level < domains.size(); ++level) {
      if (!node.domains[level]->is_labelled()) continue;
      auto& [idle_nodes, gpus] = domains[level][node.domains[level]];
      if (!takes_work || !is_for_gangs) continue;
      idle_nodes += node.runs.empty() && node.foreign[nodedb::gpu_slot] == 0 ? 1 : 0;
      gpus += std::clamp<Amount>(room.whole_gpus(), 0, free - unusable) / one_gpu;
    }
  }

  [[nodiscard]] std::vector<LevelRoom> list_levels(std::span<const std::string> names) const {
    std::vector<LevelRoom> levels;
    for (const auto& of_level : domains) {
      LevelRoom level{names[levels.size()], static_cast<std::uint32_t>(of_level.size())};
      for (const auto& [domain, room] : of_level) {
        level.most_idle_nodes = std::max(level.most_idle_nodes, room.first);
        level.most_free_gpus = std::max(level.most_free_gpus, room.second);
      }
      levels.push_back(std::move(level));
    }
    return levels;
  }
};

std::vector<GpuStanding> list_gpus(const Runs& runs, const Node& node) {
  std::map<std::uint16_t, GpuStanding> by_index;
  for (const Ref ref : node.runs) {
    const Allocation& run = runs[ref];
    if (run.run.placement == nullptr) continue;
    for (const std::uint16_t index : run.run.placement->gpus) {
      GpuStanding& gpu = by_index[index];
      gpu.index = index;
      gpu.allocated += std::min(run.need[nodedb::gpu_slot], one_gpu);
      gpu.jobs.push_back(run.run.job);
    }
  }
  std::vector<GpuStanding> gpus;
  for (auto& [index, gpu] : by_index) gpus.push_back(std::move(gpu));
  return gpus;
}

std::vector<std::string> list_domains(const Node& node) {
  std::vector<std::string> values;
  for (const nodedb::TopologyDomain* domain : node.domains) values.push_back(domain->value());
  return values;
}

ClusterStanding standing_of(const Capacity& capacity, const Runs& runs, const Scorer& scorer,
                            const Executor& executor, Time now) {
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
    sums.count_room(node, capacity.is_usable(node, {}), scorer);
    if (node.unschedulable || node.in_maintenance || node.cordoned || node.restraint.is_closed)
      continue;
    Amounts available = node.allocatable;
    available.subtract(node.foreign);
    sums.available.add(available.without_debts());
  }
  for (const auto& [name, sums] : pools) {
    standing.pools.push_back(
        {std::string(name), sums.nodes, named(capacity, sums.capacity, sums.limits_pods),
         named(capacity, sums.available, sums.limits_pods),
         named(capacity, sums.allocated, sums.limits_pods), sums.free_gpus, sums.unusable_gpus,
         sums.shared_gpus, sums.list_levels(capacity.fleet().levels())});
  }
  return standing;
}

}  // namespace

std::vector<ClusterStanding> cluster_standings(const Capacity& capacity, const Runs& runs,
                                               const Scorer& scorer, Time now) {
  std::vector<ClusterStanding> standings;
  for (const auto& [name, cluster] : capacity.fleet().clusters()) {
    if (cluster->shape)
      standings.push_back(standing_of(capacity, runs, scorer, capacity.executor(*cluster), now));
  }
  return standings;
}

std::vector<NodeStanding> node_standings(const Capacity& capacity, const Runs& runs,
                                         const Scorer& scorer, std::string_view executor,
                                         std::string_view pool, std::string_view name) {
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
                           cluster->silent,
                           node.shape->gpu_sharing,
                           list_gpus(runs, node),
                           capacity.is_usable(node, {}) ? scorer.unusable_gpus(node) : 0,
                           list_domains(node)});
      if (const MaintenanceWindow* window = capacity.maintenance().window_of(node)) {
        standings.back().window = window->name;
        standings.back().window_from = window->from;
        standings.back().window_until = window->until;
      }
    }
  }
  return standings;
}

}  // namespace berth::scheduler
