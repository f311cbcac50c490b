#include "scheduler/reports/cluster_standings.h"

#include <map>

namespace berth::scheduler {

struct PoolSums {
  std::uint64_t nodes = 0;
  std::uint64_t open_nodes = 0;
  Totals capacity;
  Totals available;
  Totals allocated;
  Totals free;
  Totals reserved;
  bool has_pod_limits = true;
  bool gets_no_work = false;
  Wide free_whole_gpus = 0;
  Wide unusable_gpus = 0;
  std::uint64_t shared_gpus = 0;
  // By level, each domain's idle nodes and free whole GPUs.
  std::vector<
      absl::flat_hash_map<const nodedb::TopologyDomain*, std::pair<std::uint32_t, std::uint64_t>>>
      domains;

  void count(const SurveyParts& parts, const Node& node, const NodeFigures& figures) {
    ++nodes;
    capacity.add(node.allocatable);
    allocated.add(figures.held);
    has_pod_limits = has_pod_limits && limits_pods(node);
    gets_no_work = !parts.capacity.takes_work(*parts.capacity.pool_of(node));
    count_room(node, figures, figures.is_open ? parts.scorer.unusable_gpus(node) : 0);
    if (node.unschedulable || node.in_maintenance || node.cordoned || node.restraint.is_closed)
      return;
    Amounts own = node.allocatable;
    own.subtract(node.foreign);
    available.add(own.without_debts());
  }

  void count_room(const Node& node, const NodeFigures& figures, Amount unusable) {
    open_nodes += figures.is_open ? 1 : 0;
    free.add(figures.free);
    reserved.add(figures.reserved);
    free_whole_gpus += figures.free_whole_gpus;
    unusable_gpus += unusable;
    shared_gpus += node.shared.size();
    // Where there are GPUs, a gang is after those.
    const bool is_for_gangs = node.allocatable[nodedb::gpu_slot] > 0 ||
                              node.group->pool->capacity()[nodedb::gpu_slot] == 0;
    domains.resize(node.domains.size());
    for (std::size_t level = 0; level < domains.size(); ++level) {
      if (!node.domains[level]->is_labelled()) continue;
      auto& [idle_nodes, gpus] = domains[level][node.domains[level]];
      if (!figures.is_open || !is_for_gangs) continue;
      idle_nodes += node.runs.empty() && node.foreign[nodedb::gpu_slot] == 0 ? 1 : 0;
      gpus +=
          std::min(figures.free_whole_gpus, figures.free[nodedb::gpu_slot] - unusable) / one_gpu;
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

  [[nodiscard]] ClusterPool standing(const Capacity& site, const std::string& pool) const {
    return {.pool = pool,
            .nodes = nodes,
            .capacity = named(site, capacity, has_pod_limits),
            .available = named(site, available, has_pod_limits),
            .allocated = named(site, allocated, has_pod_limits),
            .free_gpus = free[nodedb::gpu_slot],
            .unusable_gpus = unusable_gpus,
            .shared_gpus = shared_gpus,
            .levels = list_levels(site.fleet().levels()),
            .free = named(site, free, has_pod_limits),
            .reserved = named(site, reserved, has_pod_limits),
            .free_whole_gpus = static_cast<std::uint64_t>(free_whole_gpus / one_gpu),
            .open_nodes = open_nodes,
            .gets_no_work = gets_no_work};
  }
};

struct ClusterProgress : SurveyProgress {
  struct Sums {
    std::uint64_t runs = 0;
    std::map<std::string, PoolSums> pools;
  };
  // By id.
  std::map<std::uint32_t, Sums> clusters;
};

bool advance_survey(const SurveyParts& parts, ClusterSurvey& survey, Time now) {
  begin_if_new(survey.progress, parts);
  ClusterProgress& progress = *survey.progress;
  const Capacity& capacity = parts.capacity;
  const bool has_ended = progress.walk.step(capacity.fleet(), [&](const Node& node) {
    const NodeFigures figures = figures_of(parts, node);
    ClusterProgress::Sums& sums = progress.clusters[node.cluster->id];
    sums.runs += figures.runs;
    if (node.shape != nullptr) sums.pools[node.shape->pool].count(parts, node, figures);
  });
  if (!has_ended) return false;
  for (const auto& [name, cluster] : capacity.fleet().clusters()) {
    if (!cluster->shape) continue;
    const Executor& executor = capacity.executor(*cluster);
    const ClusterProgress::Sums& sums = progress.clusters[cluster->id];
    ClusterStanding standing{
        .name = name,
        .last_heard = executor.last_heard,
        .silent = now - executor.last_heard > capacity.config().executor_timeout,
        .cordon = executor.cordon,
        .runs = sums.runs,
        .disconnected = is_disconnected(capacity, *cluster)};
    for (const auto& [pool, part] : sums.pools) {
      standing.pools.push_back(part.standing(capacity, pool));
    }
    survey.clusters.push_back(std::move(standing));
  }
  return true;
}

}  // namespace berth::scheduler
