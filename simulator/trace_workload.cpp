#include <algorithm>
#include <cmath>
#include <limits>

#include "os/files.h"
#include "simulator/workloads.h"
#include "spec/jobs/job_topology.h"

namespace berth::simulator {
namespace {

Result<ExecutorRecord> make_up_cluster(const Trace& trace, const ScenarioSources& sources,
                                       const SchedulingConfig& config) {
  const std::uint32_t count = sources.node_count.value_or(trace.node_count.value_or(0));
  const Amount per_node = trace.size_per_node * units_per_whole(trace.resource);
  if (count == 0 || count > max_trace_size) {
    return invalid(
        "{}: the cluster's size is needed; give --nodes FILE, or --node-count N for 1 to "
        "{} nodes of {} each",
        os::display_name(sources.jobs), max_trace_size, describe_amount(trace.resource, per_node));
  }
  const std::string pool = config.pools.empty() ? std::string(default_pool) : config.pools[0].name;
  ExecutorShape shape{.name = std::string(simulated_cluster)};
  for (std::uint32_t i = 0; i < count; ++i) {
    shape.nodes.push_back({.name = fmt::format("node-{:07}", i),
                           .pool = pool,
                           .allocatable = {{trace.resource, per_node}}});
    if (!sources.block_size) continue;
    shape.nodes.back().labels.emplace(made_up_block_label,
                                      fmt::format("block-{:07}", i / *sources.block_size));
  }
  return ExecutorRecord{.shape = std::make_shared<const ExecutorShape>(std::move(shape)),
                        .conditions = std::make_shared<const NodeConditions>()};
}

// The most that one member of a gang asks for. An SWF job's processors may be anywhere, but a GPU
// job takes as few nodes as it can.
std::uint32_t largest_member(const Trace& trace, const ExecutorShape& cluster) {
  if (trace.resource == resource::cpu) return 1;
  Amount most = 0;
  for (const NodeShape& node : cluster.nodes) {
    most = std::max(most, node.allocatable.get(trace.resource));
  }
  return static_cast<std::uint32_t>(
      std::clamp<Amount>(most / units_per_whole(trace.resource), 1, max_trace_size));
}

Result<TopologyRequest> topology_of_gangs(const ScenarioSources& sources,
                                          const SchedulingConfig& config) {
  const std::vector<std::string>& levels = config.topology_levels;
  const auto read = [&](std::string_view flag, const std::string& name) -> Result<std::string> {
    if (name.empty()) return {};
    Result<std::string> level = spec::find_level(name, levels);
    if (level) return level;
    return invalid("{}: {}{}", flag, level.error().message,
                   levels.empty() ? ", or give --block-size" : "");
  };
  TopologyRequest topology;
  BERTH_ASSIGN(topology.required, read("--within", sources.within));
  BERTH_ASSIGN(topology.preferred, read("--near", sources.near));
  if (topology.preferred.empty()) return topology;
  if (!topology.required.empty() && std::ranges::find(levels, topology.preferred) <=
                                        std::ranges::find(levels, topology.required)) {
    return invalid("--near must be a finer level than --within; give one of the two");
  }
  const auto wait =
      std::chrono::ceil<std::chrono::seconds>(sources.near_wait.value_or(config.topology_wait));
  if (wait.count() > INT32_MAX) return invalid("--near-wait must be under 68 years");
  topology.wait_seconds = static_cast<std::uint32_t>(wait.count());
  return topology;
}

// A trace knows nothing of taints, so its jobs tolerate them all.
KeyPtr key_of_member(std::string_view name, std::uint32_t size, const TopologyRequest& topology,
                     const SchedulingConfig& config) {
  return std::make_shared<const SchedulingKey>(
      SchedulingKey{.request = {{name, size * units_per_whole(name)}},
                    .tolerations = {{.any_value = true}},
                    .priority_class = config.default_priority_class,
                    .pod_namespace = "default",
                    .topology = topology});
}

std::uint32_t deadline_of(const TraceJob& job, std::optional<double> factor) {
  using Seconds = std::chrono::duration<double>;
  const Seconds deadline = factor ? Seconds(job.length) * *factor : Seconds(job.requested);
  return static_cast<std::uint32_t>(
      std::min<double>(std::ceil(deadline.count()), std::numeric_limits<std::uint32_t>::max()));
}

std::uint32_t divide_up(std::uint32_t total, std::uint32_t parts) {
  return (total + parts - 1) / parts;
}

}  // namespace

Status add_trace(const Trace& trace, const ScenarioSources& sources, const spec::Config& config,
                 Scenario& scenario) {
  const std::string source = os::display_name(sources.jobs);
  if (trace.jobs.empty()) {
    return invalid("{}: no row is a job with a run time and a size; check the file", source);
  }
  if (!scenario.cluster.shape) {
    BERTH_ASSIGN(scenario.cluster, make_up_cluster(trace, sources, config.scheduling));
  }
  const std::uint32_t member_limit = largest_member(trace, *scenario.cluster.shape);
  const Duration start = std::ranges::min_element(trace.jobs, {}, &TraceJob::submitted)->submitted;
  QueueIndex queues(scenario.queues);
  BERTH_ASSIGN(const TopologyRequest of_gangs, topology_of_gangs(sources, config.scheduling));
  std::map<std::pair<std::uint32_t, TopologyRequest>, KeyPtr> keys;

  for (const TraceJob& row : trace.jobs) {
    const std::uint32_t members = divide_up(row.size, member_limit);
    if (members > config.submission.max_gang_size) {
      return invalid(
          "{}:{}: the job is a gang of {}; raise submission.maxGangSize from {} with "
          "--config",
          source, row.line, members, config.submission.max_gang_size);
    }
    const std::uint32_t member_size = divide_up(row.size, members);
    const TopologyRequest topology = members > 1 ? of_gangs : TopologyRequest();
    KeyPtr& key = keys[{member_size, topology}];
    if (!key) key = key_of_member(trace.resource, member_size, topology, config.scheduling);
    JobTraits traits{.key = key, .deadline_seconds = deadline_of(row, sources.deadline_factor)};
    // Work in a trace was done, so here too it has to be.
    traits.requeue_if_preempted = true;
    if (members > 1) {
      traits.gang = std::make_shared<const GangSpec>(
          GangSpec{.id = fmt::format("line-{}", row.line), .cardinality = members});
    }
    scenario.jobs.push_back({.arrival = row.submitted - start,
                             .length = row.length,
                             .queue = queues[row.queue],
                             .members = members,
                             .origin = row.line,
                             .position = row.position,
                             .traits = std::move(traits)});
  }
  scenario.origin_noun = "line";
  scenario.dropped_rows = trace.dropped_rows;
  return {};
}

}  // namespace berth::simulator
