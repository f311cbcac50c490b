#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "model/past_run.h"
#include "os/files.h"
#include "simulator/trace_cluster.h"
#include "simulator/workloads.h"
#include "spec/jobs/job_topology.h"

namespace berth::simulator {
namespace {

// Whether it matters on which nodes a job's processors are.
bool heeds_topology(const ScenarioSources& sources, const Scenario& scenario) {
  const auto has_a_level = [&](const NodeShape& node) {
    return std::ranges::any_of(scenario.config.topology_levels, [&](const std::string& level) {
      return node.labels.contains(level);
    });
  };
  return !sources.within.empty() || !sources.near.empty() ||
         std::ranges::any_of(scenario.cluster.shape->nodes, has_a_level);
}

Status set_up_cluster(const Trace& trace, const ScenarioSources& sources, Scenario& scenario) {
  if (!scenario.cluster.shape) {
    BERTH_ASSIGN(scenario.cluster, make_up_cluster(trace, sources, scenario.config));
    add_node_templates(scenario.cluster, sources, scenario.config);
    if (trace.unit == TraceUnit::pod) {
      scenario.warnings.push_back(fmt::format(
          "each node is taken to have {}, the most that a job held on one; --nodes gives the real "
          "ones",
          describe_amounts(scenario.cluster.shape->nodes.front().allocatable)));
    }
  }
  if (trace.unit != TraceUnit::processor || heeds_topology(sources, scenario) ||
      !sources.node_templates.empty()) {
    return {};
  }
  scenario.merged_cluster = merge_processors(scenario.cluster);
  if (!std::exchange(scenario.config.topology_levels, {}).empty()) {
    scenario.warnings.emplace_back(
        "no node has a label of scheduling.topologyLevels, so the levels are left out");
  }
  return {};
}

// The most processors or GPUs of one pod. A GPU job takes as few nodes as it can. Processors may be
// anywhere, so a pod gets only as many as divide every job and every node.
std::uint32_t largest_pod(const Trace& trace, const Scenario& scenario) {
  if (trace.unit == TraceUnit::pod) return 1;
  if (scenario.merged_cluster) return max_trace_size;
  const std::vector<const NodeShape*> nodes = possible_nodes(*scenario.cluster.shape);
  if (trace.unit == TraceUnit::gpu) {
    Amount most = 0;
    for (const NodeShape* node : nodes) most = std::max(most, node->allocatable.get(resource::gpu));
    return static_cast<std::uint32_t>(std::clamp<Amount>(most / one_gpu, 1, max_trace_size));
  }
  std::uint32_t common = 0;
  for (const NodeShape* node : nodes) common = std::gcd(common, processors_of(*node));
  for (const TraceJob& job : trace.jobs) common = std::gcd(common, job.size);
  return common;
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

std::uint32_t deadline_of(const TraceJob& job, std::optional<double> factor) {
  using Seconds = std::chrono::duration<double>;
  const Seconds deadline = factor ? Seconds(job.length) * *factor : Seconds(job.requested);
  return static_cast<std::uint32_t>(
      std::min<double>(std::ceil(deadline.count()), std::numeric_limits<std::uint32_t>::max()));
}

std::uint32_t divide_up(std::uint32_t total, std::uint32_t parts) {
  return (total + parts - 1) / parts;
}

// Turns a trace's rows into jobs, which share their keys, owners and gangs where they can.
class JobMaker {
 public:
  JobMaker(const Trace& trace, const ScenarioSources& sources, TopologyRequest of_gangs,
           Scenario& scenario)
      : unit_(trace.unit),
        sources_(sources),
        config_(scenario.config),
        of_gangs_(std::move(of_gangs)),
        is_merged_(scenario.merged_cluster.has_value()),
        largest_pod_(largest_pod(trace, scenario)),
        start_(std::ranges::min_element(trace.jobs, {}, &TraceJob::submitted)->submitted),
        queues_(scenario.queues) {
    if (!sources.nodes.empty()) {
      for (const NodeShape& node : scenario.cluster.shape->nodes) pools_.insert(node.pool);
    }
    for (const NodeTemplate& kind : scenario.cluster.shape->node_templates) {
      pools_.insert(kind.node.pool);
    }
    for (const TraceJob& row : trace.jobs) {
      if (row.gang != 0) ++gang_sizes_[row.gang];
    }
  }

  [[nodiscard]] SimulatedJob make(const TraceJob& row) {
    const std::uint32_t pods = divide_up(row.size, largest_pod_);
    const std::uint32_t pod_size = divide_up(row.size, pods);
    const std::uint32_t members_per_pod = unit_ == TraceUnit::processor ? pod_size : 1;
    JobTraits traits{.gang = gang_of(row, pods, members_per_pod),
                     .priority = row.priority,
                     .deadline_seconds = deadline_of(row, sources_.deadline_factor),
                     // Work in a trace was done, so here too it has to be.
                     .requeue_if_preempted = true,
                     .owner = owner_of(row),
                     .name_stem = name_stem(row.name)};
    traits.key = key_of(row, pod_size, traits.gang != nullptr);
    return {.arrival = row.submitted - start_,
            .length = row.length,
            .queue = queues_[row.queue],
            .members = pods,
            .origin = row.line,
            .position = row.position,
            .traits = std::move(traits),
            .members_per_pod = members_per_pod};
  }

  [[nodiscard]] const std::set<std::string>& unknown_classes() const { return unknown_classes_; }

 private:
  using GangPtr = std::shared_ptr<const GangSpec>;

  [[nodiscard]] GangPtr gang_of(const TraceJob& row, std::uint32_t pods,
                                std::uint32_t members_per_pod) const {
    const auto gang = [](std::string id, std::uint32_t size) {
      return std::make_shared<const GangSpec>(GangSpec{.id = std::move(id), .cardinality = size});
    };
    if (row.gang != 0 && gang_sizes_.at(row.gang) > 1) {
      return gang(fmt::format("gang-{}", row.gang), gang_sizes_.at(row.gang));
    }
    if (is_merged_ || pods * members_per_pod == 1) return nullptr;
    return gang(fmt::format("line-{}", row.line), pods);
  }

  [[nodiscard]] std::shared_ptr<const std::string> owner_of(const TraceJob& row) {
    if (row.user.empty()) return nullptr;
    std::shared_ptr<const std::string>& owner = owners_[row.user];
    if (!owner) owner = std::make_shared<const std::string>(row.user);
    return owner;
  }

  [[nodiscard]] KeyPtr key_of(const TraceJob& row, std::uint32_t pod_size, bool is_gang) {
    // A trace knows nothing of taints, so its jobs tolerate them all.
    SchedulingKey key{.request = row.pod_request,
                      .tolerations = {{.any_value = true}},
                      .priority_class = config_.default_priority_class,
                      .pod_namespace = "default",
                      .topology = is_gang ? of_gangs_ : TopologyRequest()};
    if (unit_ != TraceUnit::pod) {
      const std::string_view name = unit_ == TraceUnit::gpu ? resource::gpu : resource::cpu;
      key.request.set(name, pod_size * units_per_whole(name));
    }
    const bool has_labels =
        !sources_.nodes.empty() || (!sources_.node_count && !sources_.node_templates.empty());
    if (has_labels) key.node_selector = row.node_selector;
    if (pools_.contains(row.pool)) key.pools = {row.pool};
    if (config_.priority_classes.contains(row.priority_class)) {
      key.priority_class = row.priority_class;
    } else if (!row.priority_class.empty()) {
      unknown_classes_.insert(row.priority_class);
    }
    if (const auto known = keys_.find(key); known != keys_.end()) return *known;
    return *keys_.insert(std::make_shared<const SchedulingKey>(std::move(key))).first;
  }

  const TraceUnit unit_;
  const ScenarioSources& sources_;
  const SchedulingConfig& config_;
  const TopologyRequest of_gangs_;
  const bool is_merged_;
  const std::uint32_t largest_pod_;
  const Duration start_;
  QueueIndex queues_;
  // Those of nodes that were not made up.
  std::set<std::string> pools_;
  absl::flat_hash_map<std::uint32_t, std::uint32_t> gang_sizes_;
  absl::flat_hash_map<std::string, std::shared_ptr<const std::string>> owners_;
  absl::flat_hash_set<KeyPtr, KeyHash, KeyEqual> keys_;
  std::set<std::string> unknown_classes_;
};

}  // namespace

Status add_trace(const Trace& trace, const ScenarioSources& sources, const spec::Config& config,
                 Scenario& scenario) {
  const std::string source = os::display_name(sources.jobs);
  if (trace.jobs.empty()) {
    return invalid("{}: no row is a job that has ended, with a run time and a size; check the file",
                   source);
  }
  BERTH_TRY(set_up_cluster(trace, sources, scenario));
  BERTH_ASSIGN(TopologyRequest of_gangs, topology_of_gangs(sources, config.scheduling));
  JobMaker maker(trace, sources, std::move(of_gangs), scenario);
  for (const TraceJob& row : trace.jobs) {
    const std::uint32_t pods = scenario.jobs.emplace_back(maker.make(row)).members;
    if (pods > config.submission.max_gang_size) {
      return invalid(
          "{}:{}: the job is a gang of {}; raise submission.maxGangSize from {} with "
          "--config",
          source, row.line, pods, config.submission.max_gang_size);
    }
  }
  for (const std::string& name : maker.unknown_classes()) {
    scenario.warnings.push_back(
        fmt::format("{}: jobs of class {} count as {}; --config can define it", source, name,
                    config.scheduling.default_priority_class));
  }
  if (const std::size_t count = trace.unfinished_lines.size(); count > 0) {
    scenario.warnings.push_back(fmt::format(
        "{}:{}: cannot tell how long a job lasts that is still running, so {} left out; export "
        "again later",
        source, trace.unfinished_lines.front(),
        count == 1 ? "this one is" : fmt::format("this one and {} more are", count - 1)));
  }
  scenario.origin_noun = "line";
  scenario.dropped_rows = trace.dropped_rows;
  scenario.jobs_of_unknown_length = trace.unfinished_lines.size();
  return {};
}

}  // namespace berth::simulator
