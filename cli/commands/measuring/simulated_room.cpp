#include "cli/commands/measuring/simulated_room.h"

#include <cmath>

#include <nlohmann/json.hpp>

namespace berth::cli {
namespace {

double for_each_start(std::uint64_t total, const simulator::GangSpans& spans) {
  return static_cast<double>(total) / static_cast<double>(spans.starts);
}

}  // namespace

double to_six_places(double number) { return std::round(number * 1e6) / 1e6; }

void add_room_json(Json& json, const simulator::Scenario& scenario,
                   const simulator::History& history) {
  const std::vector<std::string>& levels = scenario.config.topology_levels;
  const simulator::MeanRoom mean = simulator::mean_room(history.room, levels.size());
  json["mean_free_gpus"] = to_six_places(mean.free_gpus);
  json["mean_unusable_gpus"] = to_six_places(mean.unusable_gpus);
  json["mean_shared_gpus"] = to_six_places(mean.shared_gpus);
  json["levels"] = Json::array();
  for (std::size_t depth = 0; depth < levels.size(); ++depth) {
    const simulator::GangSpans& spans = history.gang_spans[depth];
    json["levels"].push_back(
        {{"name", levels[depth]},
         {"mean_most_idle_nodes", to_six_places(mean.levels[depth].most_idle_nodes)},
         {"mean_most_free_gpus", to_six_places(mean.levels[depth].most_free_gpus)},
         {"gang_starts", spans.starts},
         {"gang_starts_in_one_domain", spans.in_one_domain},
         {"mean_domains_per_gang",
          spans.starts == 0 ? Json() : Json(to_six_places(for_each_start(spans.domains, spans)))}});
  }
}

std::string room_text(const simulator::Scenario& scenario, const simulator::History& history) {
  const std::vector<std::string>& levels = scenario.config.topology_levels;
  const simulator::MeanRoom mean = simulator::mean_room(history.room, levels.size());
  std::string text;
  if (mean.unusable_gpus > 0 || mean.shared_gpus > 0) {
    text = fmt::format(
        "\nOn average {:.1f} GPUs were free, {:.1f} of them unusable, and {:.1f} were shared.\n",
        mean.free_gpus, mean.unusable_gpus, mean.shared_gpus);
  }
  if (levels.empty()) return text;
  Table table(
      {"LEVEL", "MOST IDLE NODES", "MOST FREE GPUS", "GANG STARTS", "DOMAINS EACH", "IN ONE"});
  for (std::size_t depth = 0; depth < levels.size(); ++depth) {
    const simulator::GangSpans& spans = history.gang_spans[depth];
    const bool has_gangs = spans.starts > 0;
    table.add({levels[depth], fmt::format("{:.1f}", mean.levels[depth].most_idle_nodes),
               fmt::format("{:.1f}", mean.levels[depth].most_free_gpus), with_commas(spans.starts),
               has_gangs ? fmt::format("{:.2f}", for_each_start(spans.domains, spans)) : "",
               has_gangs ? fmt::format("{:.1f}%", 100 * for_each_start(spans.in_one_domain, spans))
                         : ""});
  }
  return text + "\n" + table.text();
}

}  // namespace berth::cli
