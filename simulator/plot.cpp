#include "simulator/plot.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "model/text.h"
#include "model/topology.h"
#include "simulator/figures.h"

namespace berth::simulator {
namespace {

constexpr std::size_t plot_slices = 180;
constexpr double plot_left = 60;
constexpr double plot_width = 720;
constexpr double panel_height = 200;
constexpr double utilisation_top = 45;
constexpr double shares_top = 335;
constexpr double room_top = 625;
constexpr double panel_pitch = room_top - shares_top;
// Okabe and Ito's palette, which the colour-blind can tell apart. Grey is for all other queues.
constexpr std::array<std::string_view, 7> queue_colours{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                        "#d55e00", "#56b4e9", "#bbbbbb"};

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

std::string svg_text(double x, double y, std::string_view text, std::string_view attributes = {}) {
  std::string escaped;
  for (const char c : printable(text)) {
    escaped += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string{c};
  }
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, escaped);
}

std::string svg_rule(double x1, double y1, double x2, double y2) {
  return fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' stroke='#dddddd'/>\n", x1, y1, x2, y2);
}

// 1, 2 or 5 times a power of ten, so that `span` gets at most ten ticks.
double tick_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 10)));
  for (const double step : {power, 2 * power, 5 * power}) {
    if (span / step <= 10) return step;
  }
  return 10 * power;
}

std::string time_axis(double top, Duration length) {
  constexpr std::array<std::pair<std::string_view, double>, 4> units{
      {{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}}};
  const double seconds = std::max(std::chrono::duration<double>(length).count(), 0.001);
  auto unit = units.front();
  for (const auto& larger : units) {
    if (seconds >= 4 * larger.second) unit = larger;
  }
  const double span = seconds / unit.second;
  const double step = tick_step(span);
  const double bottom = top + panel_height;
  std::string svg;
  for (int tick = 0; tick * step <= span * (1 + 1e-9); ++tick) {
    const double x = plot_left + plot_width * tick * step / span;
    svg += svg_rule(x, top, x, bottom);
    svg += svg_text(x, bottom + 17, fmt::format("{:g}", tick * step), "text-anchor='middle'");
  }
  return svg + svg_text(plot_left + plot_width / 2, bottom + 35,
                        fmt::format("{} from the start", unit.first), "text-anchor='middle'");
}

std::string panel_frame(double top, std::string_view title, Duration length) {
  std::string svg = svg_text(plot_left, top - 14, title, "font-size='15' font-weight='bold'");
  for (int percent = 0; percent <= 100; percent += 25) {
    const double y = top + panel_height * (100 - percent) / 100;
    svg += svg_rule(plot_left, y, plot_left + plot_width, y);
    svg += svg_text(plot_left - 8, y + 4, fmt::format("{}%", percent), "text-anchor='end'");
  }
  return svg + time_axis(top, length);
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
  if (queues.size() <= queue_colours.size()) return queues;
  const std::size_t last = queue_colours.size() - 1;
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
                     queue_colours.at(index)) +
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
    lines[line].shares.push_back(static_cast<double>(gpus) / static_cast<double>(history.capacity));
  };
  for (const RoomSample& room : history.room) {
    std::size_t line = 0;
    for (const Wide gpus : {room.free_gpus, room.unusable_gpus, Wide{room.shared_gpus} * one_gpu}) {
      add(line++, gpus);
    }
    for (const LevelRoom& level : room.levels) add(line++, Wide{level.most_free_gpus} * one_gpu);
  }
  lines.resize(std::min(lines.size(), queue_colours.size()));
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
                       points, queue_colours.at(line));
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
    stack.insert(0, area_under(shares_top, total.shares, queue_colours.at(i)));
    legend += legend_entry(queues[i], i, queues.size());
  }
  const std::string title =
      fmt::format("Utilisation of {}: {:.1f}% on average",
                  describe_amount(history.resource, history.capacity), 100 * total.mean());
  const bool has_room = history.resource == resource::gpu && !history.room.empty();
  return fmt::format(
             "<svg xmlns='http://www.w3.org/2000/svg' width='1000' height='{0:g}' "
             "viewBox='0 0 1000 {0:g}' font-family='sans-serif' font-size='12' fill='#222222'>\n"
             "<rect width='1000' height='{0:g}' fill='white'/>\n",
             590 + (has_room ? panel_pitch : 0)) +
         panel_frame(utilisation_top, title, history.length) +
         area_under(utilisation_top, total.shares, "#5b6b7c") +
         panel_frame(shares_top, "Each queue's share, stacked", history.length) + stack + legend +
         (has_room ? room_panel(scenario, history) : "") + "</svg>\n";
}

}  // namespace berth::simulator
