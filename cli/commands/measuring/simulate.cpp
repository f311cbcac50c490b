#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/commands/measuring/simulated_figures.h"
#include "executor/growth/settings.h"
#include "os/files.h"
#include "simulator/results/comparison_plot.h"
#include "simulator/results/plot.h"
#include "simulator/results/run_table.h"

namespace berth::cli {
namespace {

struct SimulateFlags {
  std::string jobs;
  std::string nodes;
  std::optional<std::string> node_templates;
  std::optional<Duration> node_delay;
  std::optional<Duration> node_idle_time;
  std::vector<std::string> configs;
  std::string queues;
  std::string queue_by;
  std::optional<std::uint32_t> node_count;
  std::optional<double> deadline_factor;
  std::optional<std::uint32_t> block_size;
  std::string within;
  std::string near;
  std::optional<Duration> near_wait;
  std::optional<Duration> until;
  std::string plot;
  std::optional<std::string> runs;
  std::optional<std::string> room;
  bool json = false;
};

Result<simulator::ScenarioSources> scenario_sources(const SimulateFlags& flags) {
  simulator::ScenarioSources sources{.jobs = flags.jobs,
                                     .nodes = flags.nodes,
                                     .queues = flags.queues,
                                     .node_delay = flags.node_delay,
                                     .node_idle_time = flags.node_idle_time,
                                     .node_count = flags.node_count,
                                     .deadline_factor = flags.deadline_factor,
                                     .block_size = flags.block_size,
                                     .within = flags.within,
                                     .near = flags.near,
                                     .near_wait = flags.near_wait};
  if (flags.queue_by == "user") sources.queue_by = simulator::QueueBy::user;
  if (flags.queue_by == "group") sources.queue_by = simulator::QueueBy::group;
  if (flags.queue_by == "account") sources.queue_by = simulator::QueueBy::account;
  if (flags.node_templates) {
    if (flags.node_templates->empty()) return invalid("--node-templates is empty; name a file");
    BERTH_ASSIGN(auto settings, executor::GrowthSettings::read(*flags.node_templates));
    sources.node_templates = std::move(settings.templates);
  }
  return sources;
}

void note_jobs_that_never_ran(const simulator::Outcome& result, std::string_view prefix) {
  for (const auto& [job, reason] : result.history.remarks) {
    const bool rejected = result.history.jobs[job].fate == simulator::Fate::rejected;
    warn(fmt::format("{}{} {} was {}: {}", prefix, result.scenario.origin_noun,
                     result.scenario.jobs[job].origin, rejected ? "rejected" : "left waiting",
                     reason));
  }
}

// A long run must not end in the news that its results have nowhere to go.
Status check_output_path(std::string_view flag, const std::filesystem::path& path) {
  std::error_code ignored;
  if (path.has_parent_path() && !std::filesystem::is_directory(path.parent_path(), ignored)) {
    return invalid("{}: the folder {} does not exist; create it", flag,
                   path.parent_path().string());
  }
  if (std::filesystem::is_directory(path, ignored)) {
    return invalid("{}: {} is a folder; name a file in it", flag, path.string());
  }
  return {};
}

Status check_table_path(std::string_view flag, const std::optional<std::string>& path,
                        const std::string& jobs) {
  if (!path) return {};
  if (path == "" || path == "-") {
    return invalid("{} writes a file; give its name, such as {}.csv", flag, flag.substr(2));
  }
  BERTH_TRY(check_output_path(flag, *path));
  std::error_code ignored;
  if (!std::filesystem::equivalent(*path, jobs, ignored)) return {};
  return invalid("{} would overwrite the jobs in {}; name another file", flag, jobs);
}

Status check_outputs(const SimulateFlags& flags) {
  BERTH_TRY(check_table_path("--runs", flags.runs, flags.jobs));
  BERTH_TRY(check_table_path("--room", flags.room, flags.jobs));
  if (flags.room && flags.room == flags.runs) {
    return invalid("--room would overwrite --runs; name another file");
  }
  BERTH_TRY(check_output_path("--plot", flags.plot));
  if (!flags.plot.empty() && std::filesystem::path(flags.plot).extension() != ".svg") {
    return invalid("--plot writes SVG; give a name that ends in .svg, not {}", flags.plot);
  }
  return {};
}

Status check_comparison(const SimulateFlags& flags) {
  if (flags.configs.size() < 2) return {};
  if (flags.runs || flags.room) {
    return invalid("{} is for one configuration; simulate each by itself",
                   flags.runs ? "--runs" : "--room");
  }
  if (std::ranges::count(flags.configs, "") > 0) {
    return invalid("--config is empty; name a file, or /dev/null for the defaults");
  }
  return {};
}

simulator::Outcome play_scenario(simulator::Scenario scenario, std::string name,
                                 const SimulateFlags& flags) {
  Progress progress(flags.configs.size() > 1 ? "Jobs with " + name : "Jobs");
  const auto show = [&](std::uint64_t ended, Duration elapsed) {
    progress.update(ended, scenario.jobs.size(), format_duration(elapsed) + " simulated");
  };
  simulator::History history = simulator::simulate(
      scenario, show, {.until = flags.until, .keeps_runs = flags.runs.has_value()});
  simulator::Summary summary = simulator::summarize(scenario, history);
  return {std::move(name), std::move(scenario), std::move(history), std::move(summary)};
}

Status report_simulation(const simulator::Outcome& result, const SimulateFlags& flags) {
  flags.json ? print_json(simulation_json(result)) : print_raw(simulation_text(result));
  note_jobs_that_never_ran(result, "");
  const simulator::Scenario& scenario = result.scenario;
  const simulator::History& history = result.history;
  if (flags.runs) {
    BERTH_TRY(os::write_file(*flags.runs, simulator::runs_csv(scenario, history)));
  }
  if (flags.room) {
    BERTH_TRY(os::write_file(*flags.room,
                             simulator::room_csv(history.room, scenario.config.topology_levels)));
  }
  if (flags.plot.empty()) return {};
  return os::write_file(flags.plot, simulator::plot_svg(scenario, history));
}

Status report_comparison(std::span<const simulator::Outcome> results, const SimulateFlags& flags) {
  flags.json ? print_json(comparison_json(results)) : print_raw(comparison_text(results));
  for (const simulator::Outcome& result : results) {
    note_jobs_that_never_ran(result, fmt::format("with {}, ", result.name));
  }
  if (flags.plot.empty()) return {};
  return os::write_file(flags.plot, simulator::comparison_svg(results));
}

Status run_simulation(const SimulateFlags& flags) {
  BERTH_TRY(check_comparison(flags));
  BERTH_TRY(check_outputs(flags));
  std::vector<std::filesystem::path> configs(flags.configs.begin(), flags.configs.end());
  if (configs.empty()) configs.emplace_back();
  BERTH_ASSIGN(const simulator::ScenarioSources sources, scenario_sources(flags));
  BERTH_ASSIGN(auto scenarios, simulator::load_scenarios(sources, configs));
  std::set<std::string> told;
  for (const simulator::Scenario& scenario : scenarios) {
    for (const std::string& warning : scenario.warnings) {
      if (told.insert(warning).second) warn(warning);
    }
  }
  std::vector<simulator::Outcome> results;
  results.reserve(configs.size());
  for (std::size_t i = 0; i < configs.size(); ++i) {
    results.push_back(play_scenario(std::move(scenarios[i]), configs[i].string(), flags));
  }
  return results.size() == 1 ? report_simulation(results.front(), flags)
                             : report_comparison(results, flags);
}

}  // namespace

void add_simulate_command(Command& root) {
  Command& command = root.add(
      "simulate", "Try a policy on a workload, with a virtual clock and no server",
      {"berth simulate --jobs jobs.yaml --nodes nodes.yaml --config policy.yaml",
       "berth simulate --jobs history.swf --queue-by user --plot shares.svg",
       "berth simulate --jobs sacct.txt --node-count 128 --config now.yaml --config new.yaml"});
  command.details =
      "Runs the server's own scheduler, and reports waits, slowdown, utilisation and preemptions "
      "by queue and by job size, and how usable the free GPUs were.";
  auto& flags = command.keep<SimulateFlags>();
  command
      .option("--jobs", flags.jobs,
              "A job file, or a trace: sacct --parsable2, berth jobs -o json, SWF or ITP")
      .value("FILE")
      .required();
  command.option("--nodes", flags.nodes, "The cluster's nodes, as kubectl prints them")
      .value("FILE");
  command
      .option("--node-templates", flags.node_templates,
              "Nodes that are added when jobs wait, as berth executor takes them")
      .value("FILE");
  command.option("--node-delay", flags.node_delay, "How long an added node takes to come up")
      .value("TIME")
      .by_default("5m");
  command
      .option("--node-idle-time", flags.node_idle_time,
              "An added node goes once idle for this long")
      .value("TIME")
      .by_default("10m");
  command.option("--config", flags.configs, "A server's configuration. Several are compared")
      .value("FILE");
  command.option("--queues", flags.queues, "Weights and caps, as berth queue create -f takes them")
      .value("FILE");
  command
      .option("--queue-by", flags.queue_by,
              "For a trace: one queue for each user, group or account")
      .one_of({"user", "group", "account"});
  command
      .option("--node-count", flags.node_count,
              "For a trace without --nodes: N nodes, of 1 CPU for SWF, 8 GPUs for ITP, or else as "
              "large as its jobs need")
      .value("N");
  command
      .option("--deadline-factor", flags.deadline_factor,
              "For a trace: give each job a deadline of X times its run time")
      .value("X");
  command
      .option("--block-size", flags.block_size,
              "For a trace without --nodes: make each N nodes a topology block")
      .value("N");
  command
      .option("--within", flags.within, "For a trace: each gang requires this level, such as block")
      .value("LEVEL");
  command.option("--near", flags.near, "For a trace: each gang prefers this level").value("LEVEL");
  command
      .option("--near-wait", flags.near_wait, "How long a gang waits for one domain of that level")
      .value("TIME");
  command.option("--until", flags.until, "Stop the clock this long after the start, such as 12h")
      .value("TIME");
  command.option("--runs", flags.runs, "Write a row for each run: its job, node, times and outcome")
      .value("FILE.csv");
  command
      .option("--room", flags.room,
              "Write the free, unusable and shared GPUs, and the largest gang, over time")
      .value("FILE.csv");
  command
      .option("--plot", flags.plot,
              "Draw utilisation, each queue's share and free GPUs over time, or the comparison")
      .value("FILE.svg");
  add_output_option(command, flags.json);
  command.action([&flags] { return run_simulation(flags); });
}

}  // namespace berth::cli
