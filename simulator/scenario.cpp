#include "simulator/scenario.h"

#include <algorithm>
#include <set>

#include "os/files.h"
#include "simulator/trace_cluster.h"
#include "simulator/traces/jobs_input.h"
#include "simulator/workloads.h"
#include "spec/wire/node_file.h"
#include "spec/wire/queue_file.h"
#include "spec/wire/queue_tree.h"
#include "spec/wire/wire_values.h"

namespace berth::simulator {
namespace {

Status check_sources(const ScenarioSources& sources) {
  if (sources.node_count && !sources.nodes.empty()) {
    return invalid("--nodes and --node-count both describe the cluster; give one of them");
  }
  if (sources.deadline_factor.value_or(1) < 1) {
    return invalid("--deadline-factor would end jobs early; give at least 1");
  }
  if (sources.block_size == 0U)
    return invalid("--block-size is a number of nodes; give at least 1");
  if (sources.block_size && !sources.nodes.empty()) {
    return invalid(
        "--block-size is for made-up nodes; with --nodes, list their labels in the "
        "scheduling.topologyLevels of --config");
  }
  if (sources.near_wait && sources.near.empty()) {
    return invalid("--near-wait needs --near, the level to wait for");
  }
  for (const auto& [flag, time] : {std::pair("--node-delay", sources.node_delay),
                                   std::pair("--node-idle-time", sources.node_idle_time)}) {
    if (time && sources.node_templates.empty()) {
      return invalid("{} is for added nodes; give --node-templates FILE too", flag);
    }
    if (time.value_or(Duration(0)) > std::chrono::days(30)) {
      return invalid("{} is over 30 days; give less", flag);
    }
  }
  if (sources.block_size && !sources.node_templates.empty()) {
    return invalid(
        "--block-size is for made-up nodes; with --node-templates, list their labels in the "
        "scheduling.topologyLevels of --config");
  }
  return {};
}

Status check_sources_of_job_file(const ScenarioSources& sources) {
  const std::string name = os::display_name(sources.jobs);
  if (sources.node_count || sources.deadline_factor || sources.queue_by != QueueBy::nothing) {
    return invalid(
        "{} is a job file; --node-count, --queue-by and --deadline-factor are for "
        "traces, so leave them out",
        name);
  }
  if (sources.block_size || !sources.within.empty() || !sources.near.empty()) {
    return invalid(
        "{} is a job file; --block-size, --within and --near are for traces, so give its gangs "
        "Kueue's topology annotations instead",
        name);
  }
  if (sources.nodes.empty() && sources.node_templates.empty()) {
    return invalid(
        "{} is a job file, which needs a cluster; give --nodes FILE, as `kubectl get "
        "nodes -o json` prints it",
        name);
  }
  return {};
}

std::vector<std::string> resources_of(const ExecutorRecord& cluster) {
  ResourceTotals totals;
  for (const NodeShape* node : possible_nodes(*cluster.shape)) add_to(totals, node->allocatable);
  std::vector<std::string> names;
  for (const auto& entry : totals) names.push_back(entry.first);
  return names;
}

// The server would refuse such jobs. Their namespaces mean nothing here.
Status check_queues_take_jobs(const spec::QueuesByName& queues,
                              const std::set<std::string>& parents, const Scenario& scenario) {
  for (const QueueSpec& queue : scenario.queues) {
    if (!parents.contains(queue.name)) continue;
    return invalid("queue {} has children, so it takes no jobs; use a queue below it", queue.name);
  }
  for (const SimulatedJob& job : scenario.jobs) {
    const Status allowed = spec::check_class(
        spec::lineage_of(queues, scenario.queues[job.queue].name), *job.traits.key);
    if (!allowed)
      return invalid("{} {}: {}", scenario.origin_noun, job.origin, allowed.error().message);
  }
  return {};
}

Status apply_queues(const spec::QueueFile& file, const std::string& source,
                    const spec::Config& config, Scenario& scenario) {
  const std::vector<std::string> resources = resources_of(scenario.cluster);
  spec::QueuesByName queues;
  std::set<std::string> parents;
  for (const v1::QueueDefinition& definition : file.queues) {
    BERTH_TRY(spec::validate_queue(definition, config, resources));
    queues[definition.queue().name()] = std::make_shared<const v1::QueueDefinition>(definition);
    parents.insert(definition.parent());
  }
  BERTH_TRY(spec::validate_tree({}, queues));
  BERTH_TRY(check_queues_take_jobs(queues, parents, scenario));
  for (QueueSpec& queue : scenario.queues) {
    if (const auto defined = queues.extract(queue.name)) queue = spec::to_queue(*defined.mapped());
  }
  for (const auto& [name, definition] : queues) {
    scenario.queues_without_jobs.push_back(spec::to_queue(*definition));
    if (parents.contains(name) || !definition->guarantees().empty()) continue;
    scenario.warnings.push_back(fmt::format("{}: queue {} has no jobs", source, name));
  }
  return {};
}

// Replaces the queues that the jobs brought with them.
Status apply_queue_file(const spec::QueueFile& file, const std::string& source,
                        const spec::Config& config, Scenario& scenario) {
  const auto in_file = [&](const Error& error) { return invalid("{}: {}", source, error.message); };
  scenario.warnings.insert(scenario.warnings.end(), file.warnings.begin(), file.warnings.end());
  if (const Status applied = apply_queues(file, source, config, scenario); !applied) {
    return in_file(applied.error());
  }
  for (const api::RetryPolicy& definition : file.retry_policies) {
    Result<RetryPolicy> policy = spec::to_retry_policy(definition);
    if (!policy) return in_file(policy.error());
    scenario.retry_policies.push_back(std::move(*policy));
  }
  return {};
}

// All but the configuration.
struct Inputs {
  ExecutorRecord cluster;
  JobsInput jobs;
  std::optional<spec::QueueFile> queues;
};

Result<Inputs> read_inputs(const ScenarioSources& sources) {
  Inputs inputs;
  if (!sources.nodes.empty()) {
    BERTH_ASSIGN(const auto nodes, spec::read_node_file(sources.nodes));
    BERTH_ASSIGN(inputs.cluster,
                 spec::to_executor_record(std::string(simulated_cluster), nodes, Time{}));
  }
  BERTH_ASSIGN(inputs.jobs, read_jobs_input(sources.jobs, sources.queue_by));
  if (!sources.queues.empty()) {
    BERTH_ASSIGN(inputs.queues, spec::read_queue_file(sources.queues));
  }
  return inputs;
}

Result<spec::Config> read_simulated_config(const std::filesystem::path& path,
                                           const ScenarioSources& sources) {
  spec::Config config;
  if (!path.empty()) {
    BERTH_ASSIGN(config, spec::read_config_file(path));
  }
  if (sources.block_size) {
    if (!config.scheduling.topology_levels.empty()) {
      return invalid("--block-size and scheduling.topologyLevels both give the levels; keep one");
    }
    config.scheduling.topology_levels = {std::string(made_up_block_label)};
  }
  return config;
}

Result<Scenario> make_scenario(const ScenarioSources& sources, const Inputs& inputs,
                               const spec::Config& config) {
  Scenario scenario{
      .config = config.scheduling, .cluster = inputs.cluster, .warnings = config.warnings};
  scenario.node_delay = sources.node_delay.value_or(scenario.node_delay);
  scenario.node_idle_time = sources.node_idle_time.value_or(scenario.node_idle_time);
  // A cluster that is yet to be made up gets them then.
  if (!sources.node_count) add_node_templates(scenario.cluster, sources, scenario.config);
  if (const Trace* trace = std::get_if<Trace>(&inputs.jobs)) {
    BERTH_TRY(add_trace(*trace, sources, config, scenario));
  } else {
    BERTH_TRY(add_job_file(std::get<std::string>(inputs.jobs), os::display_name(sources.jobs),
                           config, scenario));
    BERTH_TRY(check_sources_of_job_file(sources));
  }
  if (inputs.queues) {
    BERTH_TRY(apply_queue_file(*inputs.queues, os::display_name(sources.queues), config, scenario));
  }
  std::ranges::stable_sort(scenario.jobs, {}, &SimulatedJob::arrival);
  return scenario;
}

}  // namespace

QueueIndex::QueueIndex(std::vector<QueueSpec>& queues) : queues_(queues) {
  for (std::uint32_t i = 0; i < queues.size(); ++i) by_name_[queues[i].name] = i;
}

std::uint32_t QueueIndex::operator[](const std::string& name) {
  const auto [entry, is_new] = by_name_.try_emplace(name, queues_.size());
  if (is_new) queues_.push_back({.name = name});
  return entry->second;
}

Result<Scenario> load_scenario(const ScenarioSources& sources) {
  BERTH_ASSIGN(std::vector<Scenario> scenarios, load_scenarios(sources, {&sources.config, 1}));
  return std::move(scenarios.front());
}

Result<std::vector<Scenario>> load_scenarios(const ScenarioSources& sources,
                                             std::span<const std::filesystem::path> configs) {
  BERTH_TRY(check_sources(sources));
  std::vector<spec::Config> settings;
  for (const std::filesystem::path& path : configs) {
    BERTH_ASSIGN(spec::Config config, read_simulated_config(path, sources));
    settings.push_back(std::move(config));
  }
  BERTH_ASSIGN(const Inputs inputs, read_inputs(sources));
  std::vector<Scenario> scenarios;
  for (std::size_t i = 0; i < configs.size(); ++i) {
    Result<Scenario> scenario = make_scenario(sources, inputs, settings[i]);
    if (!scenario && configs.size() > 1) {
      return invalid("with {}: {}", os::display_name(configs[i]), scenario.error().message);
    }
    if (!scenario) return fail(scenario.error());
    scenarios.push_back(std::move(*scenario));
  }
  return scenarios;
}

}  // namespace berth::simulator
