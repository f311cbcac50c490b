#include "scheduler/reports/node_figures.h"

#include <algorithm>
#include <map>

namespace berth::scheduler {
namespace {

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

// These words are released.
std::vector<std::string> list_closures(const Capacity& capacity, const Node& node) {
  const Cluster& cluster = *node.cluster;
  const std::initializer_list<std::pair<const char*, bool>> causes{
      {"cluster_silent", cluster.silent},
      {"cluster_disconnected", !cluster.silent && is_disconnected(capacity, cluster)},
      {"cluster_cordoned", capacity.executor(cluster).cordon.has_value()},
      {"pool_unused", !capacity.takes_work(*capacity.pool_of(node))},
      {"cordoned", node.cordoned},
      {"maintenance", node.in_maintenance},
      {"sick", node.restraint.is_closed},
      {"unschedulable", node.unschedulable},
      {"unknown_run", node.has_unknown_run}};
  std::vector<std::string> words;
  for (const auto& [word, applies] : causes) {
    if (applies) words.emplace_back(word);
  }
  return words;
}

NodeDetails::Tenancy tenancy_of(const SurveyParts& parts, const Allocation& run) {
  NodeDetails::Tenancy tenancy{.phase = phase_of(run),
                               .held = named(parts.capacity, run.need, false),
                               .leased_at = run.run.leased_at};
  if (run.run.placement != nullptr) tenancy.gpus = run.run.placement->gpus;
  if (run.job == no_ref) return tenancy;
  const Job& job = parts.jobs[run.job];
  tenancy.job = job.id;
  tenancy.job_set = parts.jobs.job_set(job);
  const Time limit = end_of_limit(job, run.run);
  if (run.phase == Phase::live && limit != Time::max()) tenancy.limit = limit;
  return tenancy;
}

}  // namespace

NodeFigures figures_of(const SurveyParts& parts, const Node& node) {
  const Capacity& capacity = parts.capacity;
  NodeFigures figures{node.taken, static_cast<std::uint32_t>(node.runs.size())};
  if (!capacity.executor(*node.cluster).claimed.is_zero()) {
    for (const Ref ref : node.runs) {
      if (parts.runs[ref].phase != Phase::claim) continue;
      figures.held.subtract(parts.runs[ref].need);
      --figures.runs;
    }
  }
  figures.is_open = capacity.is_usable(node, {}) && capacity.takes_work(*capacity.pool_of(node));
  if (!figures.is_open) return figures;
  const Room room = node.room();
  figures.free = room.for_many_pods();
  figures.free_whole_gpus = std::max<Amount>(room.whole_gpus(), 0);
  if (!node.withheld.is_zero()) {
    figures.reserved = figures.free;
    figures.reserved.subtract(node.room(nodedb::Access::open).for_many_pods());
    figures.reserved = figures.reserved.without_debts();
  }
  return figures;
}

bool is_disconnected(const Capacity& capacity, const Cluster& cluster) {
  const Executor& executor = capacity.executor(cluster);
  return !executor.connected && executor.expected_until <= capacity.now();
}

bool is_selected(std::span<const Expression> selector, const Node& node) {
  return std::ranges::all_of(
      selector, [&](const Expression& each) { return matches(each, node.label(each.key)); });
}

RunPhase phase_of(const Allocation& run) {
  if (run.phase == Phase::claim) return RunPhase::claimed;
  return run.phase == Phase::live ? RunPhase::live : RunPhase::stopping;
}

Time start_of_limit(const Run& run) { return std::max(run.leased_at, run.started_at); }

Time end_of_limit(const Job& job, const Run& run) {
  const Time end = expected_end(start_of_limit(run), job.deadline_seconds);
  return is_known(end) ? end : Time::max();
}

std::optional<Sickness> sickness_of(const SurveyParts& parts, const Node& node) {
  return parts.health.sickness_of({node.cluster->name, node.name});
}

NodeStanding node_standing(const SurveyParts& parts, const Node& node) {
  const Capacity& capacity = parts.capacity;
  const Cluster& cluster = *node.cluster;
  const NodeFigures figures = figures_of(parts, node);
  NodeStanding standing{.address = {cluster.name, node.name},
                        .pool = node.shape->pool,
                        .allocatable = node.shape->allocatable,
                        .allocated = named(capacity, figures.held, limits_pods(node)),
                        .cordoned = node.cordoned,
                        .runs = figures.runs,
                        .is_in_silent_cluster = cluster.silent,
                        .gpu_sharing = node.shape->gpu_sharing,
                        .gpus = list_gpus(parts.runs, node),
                        .unusable_gpus = figures.is_open ? parts.scorer.unusable_gpus(node) : 0,
                        .sickness = sickness_of(parts, node),
                        .free = named(capacity, figures.free, limits_pods(node)),
                        .reserved = named(capacity, figures.reserved, limits_pods(node)),
                        .closed_by = list_closures(capacity, node)};
  const auto condition = cluster.conditions->find(node.name);
  if (condition != cluster.conditions->end()) standing.condition = condition->second;
  for (const nodedb::TopologyDomain* domain : node.domains) {
    standing.topology.push_back(domain->value());
  }
  if (const MaintenanceWindow* window = capacity.maintenance().window_of(node)) {
    standing.window = window->name;
    standing.window_from = window->from;
    standing.window_until = window->until;
  }
  return standing;
}

NodeDetails node_details(const SurveyParts& parts, const Node& node) {
  NodeDetails details{node_standing(parts, node), node.shape->labels, node.shape->taints};
  std::vector<Ref> refs = node.runs;
  std::ranges::sort(refs, {}, [&](Ref ref) {
    return std::pair(parts.runs[ref].run.leased_at, parts.runs[ref].serial);
  });
  refs.resize(std::min(refs.size(), NodeDetails::most_runs));
  for (const Ref ref : refs) details.runs.push_back(tenancy_of(parts, parts.runs[ref]));
  if (const Reservation* own = parts.reservations.on(*parts.capacity.pool_of(node), node)) {
    details.reserved_for = own->job;
  }
  return details;
}

}  // namespace berth::scheduler
