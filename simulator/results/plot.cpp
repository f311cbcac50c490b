#include "simulator/results/plot.h"

#include <algorithm>
#include <numeric>

#include "model/text.h"
#include "model/topology.h"
#include "simulator/results/figures.h"
#include "simulator/results/svg.h"

namespace berth::simulator {
namespace {

constexpr std::size_t plot_slices = 180;
constexpr double utilisation_top = 45;
constexpr double shares_top = utilisation_top + panel_pitch;
constexpr double room_top = shares_top + panel_pitch;

struct Series {
  std::string name;
  std::vector<double> shares;

  void add(const std::vector<double>& more) {
    shares.resize(more.size());
    std::ranges::transform(shares, more, shares.begin(), std::plus());
  }
  [[nodiscard]] double mean() const {
    return std::reduce(shares.begin(), shares.end()) / static_cast<double>(shares.size());
  }
};

std::string panel_frame(double top, std::string_view title, Duration length) {
  return panel_title(top, title) + percent_axis(top) + time_axis(top, length);
}

// The area under `shares`, in steps, since each is a mean over its slice.
std::string area_under(double top, const std::vector<double>& shares, std::string_view colour) {
  const double bottom = top + panel_height;
  std::string path = fmt::format("M{:.1f} {:.1f}", plot_left, bottom);
  for (const double share : shares) {
    path += fmt::format("V{:.1f}h{:g}", bottom - panel_height * share, plot_width / plot_slices);
  }
  return fmt::format("<path d='{}V{:.1f}Z' fill='{}'/>\n", path, bottom, colour);
}

// The busiest queues first. Those beyond the palette become one.
std::vector<Series> series_by_queue(const Scenario& scenario, const History& history) {
  auto shares = shares_over_time(history, scenario.queues.size(), plot_slices);
  std::vector<Series> queues;
  queues.reserve(shares.size());
  for (std::size_t i = 0; i < shares.size(); ++i) {
    queues.push_back({scenario.queues[i].name, std::move(shares[i])});
  }
  std::ranges::stable_sort(queues, std::greater(), &Series::mean);
  if (queues.size() <= plot_colours.size()) return queues;
  const std::size_t last = plot_colours.size() - 1;
  queues[last].name = fmt::format("{} others", queues.size() - last);
  for (std::size_t i = last + 1; i < queues.size(); ++i) queues[last].add(queues[i].shares);
  queues.resize(last + 1);
  return queues;
}

std::string legend_entry(const Series& queue, std::size_t index, std::size_t count,
                         double top = shares_top) {
  constexpr std::size_t longest_name = 18;
  const double x = plot_left + plot_width + 16;
  // From the bottom up, as the areas are stacked.
  const double y = top + 20 * static_cast<double>(count - 1 - index);
  return fmt::format("<rect x='{:.1f}' y='{:.1f}' width='12' height='12' fill='{}'/>\n", x, y,
                     plot_colours.at(index)) +
         svg_text(
             x + 18, y + 10,
             fmt::format("{}: {:.1f}%", clean_text(queue.name, longest_name), 100 * queue.mean()));
}

// The part of all GPUs that each figure comes to, by sample.
std::vector<Series> series_of_room(const Scenario& scenario, const History& history) {
  std::vector<Series> lines{{"free"}, {"unusable"}, {"shared"}};
  for (const std::string& level : scenario.config.topology_levels) {
    lines.push_back({fmt::format("in one {}", level_noun(level))});
  }
  const auto add = [&](std::size_t line, Wide gpus) {
    lines[line].shares.push_back(static_cast<double>(gpus) /
                                 static_cast<double>(std::max<Wide>(history.capacity, 1)));
  };
  for (const RoomSample& room : history.room) {
    std::size_t line = 0;
    for (const Wide gpus : {room.free_gpus, room.unusable_gpus, Wide{room.shared_gpus} * one_gpu}) {
      add(line++, gpus);
    }
    for (const LevelRoom& level : room.levels) add(line++, Wide{level.most_free_gpus} * one_gpu);
  }
  lines.resize(std::min(lines.size(), plot_colours.size()));
  return lines;
}

std::string room_panel(const Scenario& scenario, const History& history) {
  const std::vector<Series> lines = series_of_room(scenario, history);
  const auto length = static_cast<double>(std::max(history.length, Duration(1)).count());
  std::string svg = panel_frame(room_top, "Free GPUs, and how usable they are", history.length);
  for (std::size_t line = 0; line < lines.size(); ++line) {
    std::string points;
    for (std::size_t sample = 0; sample < history.room.size(); ++sample) {
      const double at = static_cast<double>(history.room[sample].at.count()) / length;
      points += fmt::format("{:.1f},{:.1f} ", plot_left + plot_width * at,
                            room_top + panel_height * (1 - lines[line].shares[sample]));
    }
    svg += fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='1.5'/>\n",
                       points, plot_colours.at(line));
    svg += legend_entry(lines[line], line, lines.size(), room_top);
  }
  return svg;
}

}  // namespace

std::string plot_svg(const Scenario& scenario, const History& history) {
  const std::vector<Series> queues = series_by_queue(scenario, history);
  Series total;
  std::string stack;
  std::string legend;
  for (std::size_t i = 0; i < queues.size(); ++i) {
    total.add(queues[i].shares);
    // Each area is painted behind those below it.
    stack.insert(0, area_under(shares_top, total.shares, plot_colours.at(i)));
    legend += legend_entry(queues[i], i, queues.size());
  }
  const std::string title =
      fmt::format("Utilisation of {}: {:.1f}% on average",
                  describe_amount(history.resource, history.capacity), 100 * total.mean());
  const bool has_room = history.resource == resource::gpu && !history.room.empty();
  return svg_document(590 + (has_room ? panel_pitch : 0),
                      panel_frame(utilisation_top, title, history.length) +
                          area_under(utilisation_top, total.shares, "#5b6b7c") +
                          panel_frame(shares_top, "Each queue's share, stacked", history.length) +
                          stack + legend + (has_room ? room_panel(scenario, history) : ""));
}

}  // namespace berth::simulator
