#include "simulator/trace_cluster.h"

#include <algorithm>

#include "os/files.h"

namespace berth::simulator {
namespace {

constexpr Amount made_up_gpus = 8 * one_gpu;

std::string made_up_pool(const SchedulingConfig& config) {
  return config.pools.empty() ? std::string(default_pool) : config.pools[0].name;
}

}  // namespace

ResourceList made_up_node(const Trace& trace, const SchedulingConfig& config) {
  if (trace.unit == TraceUnit::processor) return {{resource::cpu, units_per_whole(resource::cpu)}};
  if (trace.unit == TraceUnit::gpu) return {{resource::gpu, made_up_gpus}};
  ResourceList node;
  for (const TraceJob& job : trace.jobs) {
    for (const auto& [name, amount] : job.pod_request) {
      const Amount whole = units_per_whole(name);
      const Amount rounded =
          amount > INT64_MAX - whole ? amount : (amount + whole - 1) / whole * whole;
      node.set(name, std::max(node.get(name), rounded));
    }
  }
  for (const FloatingResource& floating : config.floating_resources) node.set(floating.name, 0);
  return node;
}

Result<ExecutorRecord> make_up_cluster(const Trace& trace, const ScenarioSources& sources,
                                       const SchedulingConfig& config) {
  const std::uint32_t count = sources.node_count.value_or(trace.node_count.value_or(0));
  NodeShape node{.pool = made_up_pool(config), .allocatable = made_up_node(trace, config)};
  if (count == 0 || count > max_trace_size) {
    return invalid(
        "{}: the cluster's size is needed; give --nodes FILE, or --node-count N for 1 to "
        "{} nodes of {} each",
        os::display_name(sources.jobs), max_trace_size, describe_amounts(node.allocatable));
  }
  if (trace.unit == TraceUnit::pod) node.gpu_sharing = GpuSharing::any;
  ExecutorShape shape{.name = std::string(simulated_cluster)};
  for (std::uint32_t i = 0; i < count; ++i) {
    node.name = fmt::format("node-{:07}", i);
    if (sources.block_size) {
      node.labels[std::string(made_up_block_label)] =
          fmt::format("block-{:07}", i / *sources.block_size);
    }
    shape.nodes.push_back(node);
  }
  return ExecutorRecord{.shape = std::make_shared<const ExecutorShape>(std::move(shape)),
                        .conditions = std::make_shared<const NodeConditions>()};
}

void add_node_templates(ExecutorRecord& cluster, const ScenarioSources& sources,
                        const SchedulingConfig& config) {
  if (sources.node_templates.empty()) return;
  ExecutorShape shape =
      cluster.shape ? *cluster.shape : ExecutorShape{.name = std::string(simulated_cluster)};
  shape.node_templates = sources.node_templates;
  for (NodeTemplate& kind : shape.node_templates) {
    NodeShape& node = kind.node;
    node.gpu_sharing = GpuSharing::any;
    if (const auto label = node.labels.find(std::string(pool_label)); label != node.labels.end()) {
      node.pool = label->second;
    }
    if (node.pool.empty()) {
      node.pool = sources.nodes.empty() ? made_up_pool(config) : std::string(default_pool);
    }
  }
  cluster.shape = std::make_shared<const ExecutorShape>(std::move(shape));
  if (!cluster.conditions) cluster.conditions = std::make_shared<const NodeConditions>();
}

std::vector<const NodeShape*> possible_nodes(const ExecutorShape& cluster) {
  std::vector<const NodeShape*> nodes;
  nodes.reserve(cluster.nodes.size() + cluster.node_templates.size());
  for (const NodeShape& node : cluster.nodes) nodes.push_back(&node);
  for (const NodeTemplate& kind : cluster.node_templates) nodes.push_back(&kind.node);
  return nodes;
}

std::string describe_amounts(const ResourceList& amounts) {
  std::string text;
  for (const auto& [name, amount] : amounts) {
    text += (text.empty() ? "" : ", ") + describe_amount(name, amount);
  }
  return text;
}

std::uint32_t processors_of(const NodeShape& node) {
  Amount count = node.allocatable.get(resource::cpu) / units_per_whole(resource::cpu);
  if (const Amount slots = node.allocatable.get(resource::pods); slots > 0) {
    count = std::min(count, slots / units_per_whole(resource::pods));
  }
  return static_cast<std::uint32_t>(std::min<Amount>(count, max_trace_size));
}

bool is_closed(const ExecutorRecord& cluster, const NodeShape& node) {
  const auto condition = cluster.conditions->find(node.name);
  return condition != cluster.conditions->end() && condition->second.unschedulable;
}

ExecutorRecord merge_processors(const ExecutorRecord& cluster) {
  struct Cpus {
    Amount all = 0;
    Amount closed = 0;
  };
  std::map<std::string, Cpus> pools;
  ExecutorShape shape{.name = cluster.shape->name};
  NodeConditions conditions = *cluster.conditions;
  for (const NodeShape& node : cluster.shape->nodes) {
    const Amount cpus = processors_of(node) * units_per_whole(resource::cpu);
    pools[node.pool].all += cpus;
    if (is_closed(cluster, node)) pools[node.pool].closed += cpus;
    // Its GPUs stay, since the figures count them as free.
    if (node.allocatable.get(resource::gpu) == 0) continue;
    shape.nodes.push_back(node);
    shape.nodes.back().allocatable.set(resource::cpu, 0);
  }
  for (const auto& [pool, cpus] : pools) {
    const std::string name = fmt::format("all of pool {}", pool);
    shape.nodes.push_back({.name = name, .pool = pool, .allocatable = {{resource::cpu, cpus.all}}});
    if (cpus.closed > 0) conditions[name].foreign_use = {{resource::cpu, cpus.closed}};
  }
  std::ranges::sort(shape.nodes, {}, &NodeShape::name);
  return {.shape = std::make_shared<const ExecutorShape>(std::move(shape)),
          .conditions = std::make_shared<const NodeConditions>(std::move(conditions))};
}

}  // namespace berth::simulator
