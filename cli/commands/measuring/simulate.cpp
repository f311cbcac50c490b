#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/commands/measuring/simulated_room.h"
#include "cli/framework/output.h"
#include "os/files.h"
#include "simulator/figures.h"
#include "simulator/plot.h"
#include "simulator/run_table.h"

namespace berth::cli {
namespace {

using simulator::Figures;

struct SimulateFlags {
  std::string jobs;
  std::string nodes;
  std::string config;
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

struct SimulationResult {
  const simulator::Scenario& scenario;
  const simulator::History& history;
  simulator::Summary summary;
};

simulator::ScenarioSources scenario_sources(const SimulateFlags& flags) {
  simulator::ScenarioSources sources{.jobs = flags.jobs,
                                     .nodes = flags.nodes,
                                     .config = flags.config,
                                     .queues = flags.queues,
                                     .node_count = flags.node_count,
                                     .deadline_factor = flags.deadline_factor,
                                     .block_size = flags.block_size,
                                     .within = flags.within,
                                     .near = flags.near,
                                     .near_wait = flags.near_wait};
  if (flags.queue_by == "user") sources.queue_by = simulator::QueueBy::user;
  if (flags.queue_by == "group") sources.queue_by = simulator::QueueBy::group;
  return sources;
}

Json job_figures_json(const Figures& figures) {
  const auto if_any = [&](double value) {
    return figures.finished == 0 ? Json() : Json(to_six_places(value));
  };
  return {{"jobs_submitted", figures.jobs},
          {"jobs_finished", figures.finished},
          {"jobs_failed", figures.failed},
          {"jobs_preempted", figures.preempted},
          {"jobs_rejected", figures.rejected},
          {"jobs_stuck", figures.stuck},
          {"jobs_unfinished", figures.unfinished},
          {"mean_wait_seconds", if_any(figures.mean_wait_seconds)},
          {"max_wait_seconds", if_any(figures.max_wait_seconds)},
          {"mean_bounded_slowdown", if_any(figures.mean_bounded_slowdown)},
          {"preemptions", figures.preemptions}};
}

Json all_figures_json(const Figures& figures) {
  Json json = job_figures_json(figures);
  json["utilisation"] = to_six_places(figures.utilisation);
  return json;
}

Json simulation_json(const SimulationResult& result) {
  const simulator::History& history = result.history;
  Json json = all_figures_json(result.summary.total);
  json["resource"] = history.resource;
  json["capacity"] = to_whole_units(history.resource, history.capacity);
  json["simulated_seconds"] = std::chrono::duration<double>(history.length).count();
  json["rows_dropped"] = result.scenario.dropped_rows;
  json["queues"] = Json::object();
  for (const auto& [name, figures] : result.summary.by_queue) {
    json["queues"][name] = all_figures_json(figures);
  }
  json["sizes"] = Json::array();
  for (const auto& [size, figures] : result.summary.by_size) {
    Json entry{{"up_to", size}};
    entry.update(job_figures_json(figures));
    json["sizes"].push_back(std::move(entry));
  }
  json["gangs"] = job_figures_json(result.summary.gangs);
  add_room_json(json, result.scenario, history);
  return json;
}

std::vector<std::string> figure_cells(std::string name, const Figures& figures) {
  const auto wait = [&](double seconds) {
    return figures.finished == 0 ? "" : format_duration(Duration(std::llround(seconds * 1000)));
  };
  return {std::move(name),
          with_commas(figures.finished),
          wait(figures.mean_wait_seconds),
          wait(figures.max_wait_seconds),
          figures.finished == 0 ? "" : fmt::format("{:.2f}", figures.mean_bounded_slowdown),
          with_commas(figures.preemptions)};
}

std::string queue_figures_table(const simulator::Summary& summary) {
  constexpr std::size_t most_rows = 20;
  Table table(
      {"QUEUE", "FINISHED", "MEAN WAIT", "MAX WAIT", "SLOWDOWN", "PREEMPTIONS", "UTILISATION"});
  const auto add = [&](const std::string& name, const Figures& figures) {
    std::vector<std::string> cells = figure_cells(name, figures);
    cells.push_back(fmt::format("{:.1f}%", 100 * figures.utilisation));
    table.add(std::move(cells));
  };
  std::vector<std::pair<std::string, Figures>> queues(summary.by_queue.begin(),
                                                      summary.by_queue.end());
  std::ranges::stable_sort(queues, std::greater(), [](auto& q) { return q.second.utilisation; });
  queues.resize(std::min(queues.size(), most_rows));
  for (const auto& [name, figures] : queues) add(name, figures);
  if (queues.size() > 1) add("(all)", summary.total);
  if (queues.size() == summary.by_queue.size()) return table.text();
  return table.text() + fmt::format("These are the busiest of {}; -o json lists all.\n",
                                    count_of(summary.by_queue.size(), "queue"));
}

std::string size_figures_table(const SimulationResult& result) {
  Table table({result.history.resource == resource::gpu ? "GPUS" : "CPUS", "FINISHED", "MEAN WAIT",
               "MAX WAIT", "SLOWDOWN", "PREEMPTIONS"});
  for (const auto& [size, figures] : result.summary.by_size) {
    const std::string range =
        size <= 2 ? std::to_string(size) : fmt::format("{}-{}", size / 2 + 1, size);
    table.add(figure_cells(range, figures));
  }
  return table.text();
}

std::string simulation_headline(const SimulationResult& result) {
  const Figures& total = result.summary.total;
  std::string text = fmt::format("{} of {} finished in {} of simulated time, on {} with {}.\n",
                                 with_commas(total.finished), count_of(total.jobs, "job"),
                                 format_duration(result.history.length),
                                 count_of(result.scenario.cluster.shape->nodes.size(), "node"),
                                 describe_amount(result.history.resource, result.history.capacity));
  const auto add = [&](std::string_view label, std::uint64_t count) {
    if (count > 0) text += fmt::format("{}: {}\n", label, with_commas(count));
  };
  add("Finished with an error", total.failed);
  add("Preempted for good", total.preempted);
  add("Rejected", total.rejected);
  add("Left waiting", total.stuck);
  add("Unfinished when the clock stopped", total.unfinished);
  add("Rows dropped for having no run time or size", result.scenario.dropped_rows);
  return text;
}

void print_simulation(const SimulationResult& result) {
  print_raw(simulation_headline(result) + "\n" + queue_figures_table(result.summary));
  if (result.summary.by_size.size() > 1) print_raw("\n" + size_figures_table(result));
  print_raw(room_text(result.scenario, result.history));
}

void note_jobs_that_never_ran(const SimulationResult& result) {
  for (const auto& [job, reason] : result.history.remarks) {
    const bool rejected = result.history.jobs[job].fate == simulator::Fate::rejected;
    warn(fmt::format("{} {} was {}: {}", result.scenario.origin_noun,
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

simulator::History simulate_with_progress(const simulator::Scenario& scenario,
                                          const SimulateFlags& flags) {
  Progress progress("Jobs");
  const auto show = [&](std::uint64_t ended, Duration elapsed) {
    progress.update(ended, scenario.jobs.size(), format_duration(elapsed) + " simulated");
  };
  return simulator::simulate(scenario, show,
                             {.until = flags.until, .keeps_runs = flags.runs.has_value()});
}

Status run_simulation(const SimulateFlags& flags) {
  BERTH_TRY(check_outputs(flags));
  BERTH_ASSIGN(const auto scenario, simulator::load_scenario(scenario_sources(flags)));
  for (const std::string& warning : scenario.warnings) warn(warning);
  const simulator::History history = simulate_with_progress(scenario, flags);
  const SimulationResult result{scenario, history, simulator::summarize(scenario, history)};
  flags.json ? print_json(simulation_json(result)) : print_simulation(result);
  note_jobs_that_never_ran(result);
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

}  // namespace

void add_simulate_command(Command& root) {
  Command& command =
      root.add("simulate", "Try a policy on a workload, with a virtual clock and no server",
               {"berth simulate --jobs jobs.yaml --nodes nodes.yaml --config policy.yaml",
                "berth simulate --jobs history.swf --queue-by user --plot shares.svg",
                "berth simulate --jobs gpu-jobs.csv --node-count 128 -o json"});
  command.details =
      "Runs the server's own scheduler, and reports waits, slowdown, utilisation and preemptions "
      "by queue and by job size, and how usable the free GPUs were.";
  auto& flags = command.keep<SimulateFlags>();
  command.option("--jobs", flags.jobs, "A job file, an SWF trace or a Microsoft ITP CSV")
      .value("FILE")
      .required();
  command.option("--nodes", flags.nodes, "The cluster's nodes, as kubectl prints them")
      .value("FILE");
  command.option("--config", flags.config, "A server's configuration").value("FILE");
  command.option("--queues", flags.queues, "Weights and caps, as berth queue create -f takes them")
      .value("FILE");
  command.option("--queue-by", flags.queue_by, "For a trace: one queue for each user or group")
      .one_of({"user", "group"});
  command
      .option("--node-count", flags.node_count,
              "For a trace without --nodes: N nodes, of 1 CPU for SWF and 8 GPUs for ITP")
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
      .option("--plot", flags.plot, "Draw utilisation, each queue's share and free GPUs over time")
      .value("FILE.svg");
  add_output_option(command, flags.json);
  command.action([&flags] { return run_simulation(flags); });
}

}  // namespace berth::cli
