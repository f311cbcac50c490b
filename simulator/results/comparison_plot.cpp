#include "simulator/results/comparison_plot.h"

#include <algorithm>
#include <cmath>

#include "simulator/results/svg.h"

namespace berth::simulator {
namespace {

constexpr std::size_t curve_points = 180;
constexpr double bar_pitch = 22;
constexpr double bars_top = 58;

std::string_view outcome_colour(std::size_t index) {
  return plot_colours.at(index % plot_colours.size());
}

// The end of a path says most about it.
std::string short_name(const std::string& name) {
  constexpr std::size_t longest = 26;
  if (name.size() <= longest) return name;
  std::size_t start = name.size() - longest + 3;
  while (start < name.size() && (name[start] & 0xC0) == 0x80) ++start;
  return "..." + name.substr(start);
}

struct BarColumn {
  std::string_view title;
  double Figures::* figure;
  std::string (*spell)(double);
};

std::string spell_wait(double seconds) {
  return format_duration(Duration(std::llround(seconds * 1000)));
}

constexpr std::array<BarColumn, 4> bar_columns{{
    {"Mean wait", &Figures::mean_wait_seconds, spell_wait},
    {"Longest wait", &Figures::max_wait_seconds, spell_wait},
    {"Mean bounded slowdown", &Figures::mean_bounded_slowdown,
     [](double slowdown) { return fmt::format("{:.2f}", slowdown); }},
    {"Utilisation", &Figures::utilisation,
     [](double part) { return fmt::format("{:.1f}%", 100 * part); }},
}};

std::string figure_bars(std::span<const Outcome> outcomes) {
  constexpr double left = 240;
  constexpr double column_width = 188;
  constexpr double longest_bar = 115;
  const auto row_top = [](std::size_t row) {
    return bars_top + bar_pitch * static_cast<double>(row);
  };
  std::string svg = panel_title(45, "Configurations");
  for (std::size_t row = 0; row < outcomes.size(); ++row) {
    svg += svg_text(plot_left, row_top(row) + 12, short_name(outcomes[row].name));
  }
  double x = left;
  for (const BarColumn& column : bar_columns) {
    svg += svg_text(x, bars_top - 10, column.title, "font-weight='bold'");
    double most = 0;
    for (const Outcome& each : outcomes) most = std::max(most, each.summary.total.*column.figure);
    for (std::size_t row = 0; row < outcomes.size(); ++row) {
      const Figures& total = outcomes[row].summary.total;
      const double width = most == 0 ? 0 : longest_bar * total.*column.figure / most;
      svg += fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='16' fill='{}'/>\n", x,
                         row_top(row), width, outcome_colour(row));
      svg += svg_text(x + width + 5, row_top(row) + 12,
                      total.finished == 0 ? "-" : column.spell(total.*column.figure));
    }
    x += column_width;
  }
  return svg;
}

// `heights` are parts of the panel's, at even steps across it. Dashes tell repeated colours apart.
std::string curve_with_legend(double top, const std::vector<double>& heights, std::size_t index,
                              const std::string& name) {
  std::string points;
  for (std::size_t i = 0; i < heights.size(); ++i) {
    const double part = static_cast<double>(i) / static_cast<double>(heights.size() - 1);
    points += fmt::format("{:.1f},{:.1f} ", plot_left + plot_width * part,
                          top + panel_height * (1 - heights[i]));
  }
  const std::string stroke =
      fmt::format("fill='none' stroke='{}' stroke-width='1.5'{}", outcome_colour(index),
                  index < plot_colours.size() ? "" : " stroke-dasharray='4 3'");
  const double x = plot_left + plot_width + 14;
  const double y = top + 6 + 18 * static_cast<double>(index);
  return fmt::format("<polyline points='{0}' {1}/>\n<path d='M{2:.1f} {3:.1f}h16' {1}/>\n", points,
                     stroke, x, y) +
         svg_text(x + 22, y + 4, short_name(name));
}

// On a logarithmic scale from one second.
std::string wait_panel(double top, std::span<const Outcome> outcomes) {
  double longest = 60;
  for (const Outcome& each : outcomes) {
    longest = std::max(longest, each.summary.total.max_wait_seconds);
  }
  std::string svg =
      panel_title(top, "Finished jobs that waited no longer than") + percent_axis(top);
  for (const double tick :
       {1, 10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400}) {
    if (tick > longest) break;
    svg += upright_rule(top, std::log(tick) / std::log(longest), spell_wait(tick));
  }
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const std::vector<double> waits =
        sorted_waits(outcomes[index].scenario, outcomes[index].history);
    std::vector<double> heights;
    for (std::size_t point = 0; point <= curve_points && !waits.empty(); ++point) {
      const double wait = std::pow(longest, static_cast<double>(point) / curve_points);
      const auto within = std::ranges::upper_bound(waits, wait) - waits.begin();
      heights.push_back(static_cast<double>(within) / static_cast<double>(waits.size()));
    }
    svg += curve_with_legend(top, heights, index, outcomes[index].name);
  }
  return svg + axis_caption(top, "wait");
}

std::string backlog_panel(double top, std::span<const Outcome> outcomes) {
  Duration length{1};
  for (const Outcome& each : outcomes) length = std::max(length, each.history.length);
  std::vector<std::vector<double>> lines;
  double most = 1;
  for (const Outcome& each : outcomes) {
    lines.push_back(waiting_over_time(each.scenario, each.history, length, curve_points));
    most = std::max(most, std::ranges::max(lines.back()));
  }
  const double step = std::max(1.0, tick_step(most));
  const double ticks = std::ceil(most / step);
  std::string svg = panel_title(top, "Jobs waiting") + time_axis(top, length);
  for (int tick = 0; tick <= ticks; ++tick) {
    svg += level_rule(top, tick / ticks, fmt::format("{:.0f}", tick * step));
  }
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    for (double& height : lines[index]) height /= ticks * step;
    svg += curve_with_legend(top, lines[index], index, outcomes[index].name);
  }
  return svg;
}

}  // namespace

std::string comparison_svg(std::span<const Outcome> outcomes) {
  const double waits_top = bars_top + bar_pitch * static_cast<double>(outcomes.size()) + 55;
  const double backlog_top = waits_top + panel_pitch;
  return svg_document(backlog_top + panel_height + 55, figure_bars(outcomes) +
                                                           wait_panel(waits_top, outcomes) +
                                                           backlog_panel(backlog_top, outcomes));
}

}  // namespace berth::simulator
