#include "cli/commands/measuring/simulated_figures.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "cli/commands/measuring/simulated_room.h"
#include "model/text.h"

namespace berth::cli {
namespace {

using simulator::Figures;
using simulator::Outcome;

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

Table figures_table(std::string first_heading) {
  return Table({std::move(first_heading), "FINISHED", "MEAN WAIT", "MAX WAIT", "SLOWDOWN",
                "PREEMPTIONS", "UTILISATION"});
}

void add_figures_row(Table& table, const std::string& name, const Figures& figures) {
  std::vector<std::string> cells = figure_cells(name, figures);
  cells.push_back(fmt::format("{:.1f}%", 100 * figures.utilisation));
  table.add(std::move(cells));
}

std::string queue_figures_table(const simulator::Summary& summary) {
  constexpr std::size_t most_rows = 20;
  Table table = figures_table("QUEUE");
  std::vector<std::pair<std::string, Figures>> queues(summary.by_queue.begin(),
                                                      summary.by_queue.end());
  std::ranges::stable_sort(queues, std::greater(), [](auto& q) { return q.second.utilisation; });
  queues.resize(std::min(queues.size(), most_rows));
  for (const auto& [name, figures] : queues) add_figures_row(table, name, figures);
  if (queues.size() > 1) add_figures_row(table, "(all)", summary.total);
  if (queues.size() == summary.by_queue.size()) return table.text();
  return table.text() + fmt::format("These are the busiest of {}; -o json lists all.\n",
                                    count_of(summary.by_queue.size(), "queue"));
}

std::string size_figures_table(const Outcome& result) {
  Table table({result.history.resource == resource::gpu ? "GPUS" : "CPUS", "FINISHED", "MEAN WAIT",
               "MAX WAIT", "SLOWDOWN", "PREEMPTIONS"});
  for (const auto& [size, figures] : result.summary.by_size) {
    const std::string range =
        size <= 2 ? std::to_string(size) : fmt::format("{}-{}", size / 2 + 1, size);
    table.add(figure_cells(range, figures));
  }
  return table.text();
}

std::string cluster_text(const Outcome& result) {
  if (const ExecutorShape& cluster = *result.scenario.cluster.shape; result.history.growth) {
    return fmt::format("{} and {}", count_of(cluster.nodes.size(), "fixed node"),
                       count_of(cluster.node_templates.size(), "node template"));
  }
  return fmt::format("{} with {}", count_of(result.scenario.cluster.shape->nodes.size(), "node"),
                     describe_amount(result.history.resource, result.history.capacity));
}

std::string growth_text(const Outcome& result, std::string_view prefix = {}) {
  const std::optional<simulator::GrowthHistory>& growth = result.history.growth;
  if (!growth) return "";
  return fmt::format("{}Added {}, at most {} at a time, for {:.1f} node hours.\n", prefix,
                     count_of(growth->nodes_added, "node"), with_commas(growth->most_nodes),
                     growth->node_hours);
}

std::string count_line(std::string_view label, std::uint64_t count) {
  return count == 0 ? "" : fmt::format("{}: {}\n", label, with_commas(count));
}

std::string other_fates_text(const Figures& total) {
  return count_line("Finished with an error", total.failed) +
         count_line("Preempted for good", total.preempted) +
         count_line("Rejected", total.rejected) + count_line("Left waiting", total.stuck) +
         count_line("Unfinished when the clock stopped", total.unfinished);
}

std::string dropped_rows_text(const Outcome& result) {
  return count_line("Rows dropped for having no run time or size", result.scenario.dropped_rows);
}

}  // namespace

Json simulation_json(const Outcome& result) {
  const simulator::History& history = result.history;
  Json json = all_figures_json(result.summary.total);
  json["resource"] = history.resource;
  json["capacity"] = to_whole_units(history.resource, history.capacity);
  json["simulated_seconds"] = std::chrono::duration<double>(history.length).count();
  json["rows_dropped"] = result.scenario.dropped_rows;
  json["jobs_of_unknown_length"] = result.scenario.jobs_of_unknown_length;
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
  if (history.growth) {
    json["growth"] = {{"nodes_added", history.growth->nodes_added},
                      {"most_nodes", history.growth->most_nodes},
                      {"node_hours", to_six_places(history.growth->node_hours)}};
  }
  add_room_json(json, result.scenario, history);
  return json;
}

std::string simulation_text(const Outcome& result) {
  const Figures& total = result.summary.total;
  std::string text = fmt::format("{} of {} finished in {} of simulated time, on {}.\n",
                                 with_commas(total.finished), count_of(total.jobs, "job"),
                                 format_duration(result.history.length), cluster_text(result));
  text += growth_text(result) + other_fates_text(total) + dropped_rows_text(result);
  text += "\n" + queue_figures_table(result.summary);
  if (result.summary.by_size.size() > 1) text += "\n" + size_figures_table(result);
  return text + room_text(result.scenario, result.history);
}

Json comparison_json(std::span<const Outcome> results) {
  Json list = Json::array();
  for (const Outcome& result : results) {
    Json entry{{"config", clean_text(result.name)}};
    entry.update(simulation_json(result));
    list.push_back(std::move(entry));
  }
  return {{"configurations", std::move(list)}};
}

std::string comparison_text(std::span<const Outcome> results) {
  Table table = figures_table("CONFIG");
  for (const Outcome& result : results) add_figures_row(table, result.name, result.summary.total);
  std::string growth;
  for (const Outcome& result : results)
    growth += growth_text(result, printable(result.name) + ": ");
  const Outcome& first = results.front();
  return fmt::format("{} on {}.\n{}{}\n{}", count_of(first.summary.total.jobs, "job"),
                     cluster_text(first), growth, dropped_rows_text(first), table.text());
}

}  // namespace berth::cli
