#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/job.h"
#include "model/node.h"
#include "model/queue.h"
#include "model/scheduling_config.h"
#include "simulator/traces/trace.h"

// What is simulated: a cluster, its settings, and jobs that arrive over time.

namespace berth::simulator {

constexpr std::string_view simulated_cluster = "local";

// What ties one item of a job file to others.
struct SimulatedTies {
  // Its place in the file, by which placeholders name it.
  std::size_t item = 0;
  // Without indices for a job. Each task is a simulated job, and they follow each other.
  ArrayShape array;
  Conditions conditions;
};

struct SimulatedJob {
  // From the start of the simulation.
  Duration arrival{0};
  // How long a run lasts if nothing stops it.
  Duration length{0};
  bool fails = false;
  // An index into the scenario's queues.
  std::uint32_t queue = 0;
  // A trace's job may be a whole gang of like pods, and still counts as one.
  std::uint32_t members = 1;
  // The job's line in a trace, or its number in a job file.
  std::uint32_t origin = 0;
  // How many jobs come before it in the input.
  std::uint32_t position = 0;
  JobTraits traits;
  // How much longer it would need, if `length` is its time limit.
  Duration past_limit{0};
  // Null unless its file has arrays or dependencies.
  std::shared_ptr<const SimulatedTies> ties;
  // A job of processors is a gang of as many members to those who read the results. The engine
  // gets this many of them in each pod.
  std::uint32_t members_per_pod = 1;
};

struct Scenario {
  SchedulingConfig config;
  ExecutorRecord cluster;
  // Those with jobs; and parents, and others whose guarantees may count.
  std::vector<QueueSpec> queues;
  std::vector<QueueSpec> queues_without_jobs;
  std::vector<RetryPolicy> retry_policies;
  // In order of arrival.
  std::vector<SimulatedJob> jobs;
  // What `SimulatedJob::origin` counts: "line" or "job".
  std::string origin_noun = "job";
  // Rows of a trace that have no run time or no size.
  std::uint64_t dropped_rows = 0;
  std::vector<std::string> warnings;
  // If set, what the engine gets in place of `cluster`: see `merge_processors`.
  std::optional<ExecutorRecord> merged_cluster;
  // Those of a job file that do not say how long they last, and those of a trace that still ran.
  std::uint64_t jobs_of_unknown_length = 0;
  // For the cluster's node templates: how long a node takes to come, and may be idle.
  Duration node_delay = std::chrono::minutes(5);
  Duration node_idle_time = std::chrono::minutes(10);
};

// Only `jobs` is required.
struct ScenarioSources {
  // A job file or a trace, which may be gzipped. The path "-" is standard input.
  std::filesystem::path jobs;
  std::filesystem::path nodes;
  std::filesystem::path config;
  std::filesystem::path queues;
  // Those without a pool get the one that the other nodes have by default.
  std::vector<NodeTemplate> node_templates;
  std::optional<Duration> node_delay;
  std::optional<Duration> node_idle_time;

  // The rest is for traces.

  // Without `nodes`: this many nodes, each a `made_up_node`.
  std::optional<std::uint32_t> node_count;
  QueueBy queue_by = QueueBy::nothing;
  // Gives each job a deadline of this many times its run time, in place of the trace's own.
  std::optional<double> deadline_factor;
  // Puts the made-up nodes in blocks of this many, which are then the one topology level.
  std::optional<std::uint32_t> block_size;
  // The levels that every gang requires and prefers, and how long it waits for the second.
  std::string within;
  std::string near;
  std::optional<Duration> near_wait;
};

// An error names the file, and the line or the flag.
[[nodiscard]] Result<Scenario> load_scenario(const ScenarioSources& sources);
// One for each of `configs`, in place of the sources' own. No file is read twice, so any may be a
// pipe.
[[nodiscard]] Result<std::vector<Scenario>> load_scenarios(
    const ScenarioSources& sources, std::span<const std::filesystem::path> configs);

// The index of the queue with this name, which is added with weight 1 if it is new.
class QueueIndex {
 public:
  explicit QueueIndex(std::vector<QueueSpec>& queues);
  [[nodiscard]] std::uint32_t operator[](const std::string& name);

 private:
  std::vector<QueueSpec>& queues_;
  std::map<std::string, std::uint32_t> by_name_;
};

}  // namespace berth::simulator
