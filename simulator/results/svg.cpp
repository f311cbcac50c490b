#include "simulator/results/svg.h"

#include <algorithm>
#include <cmath>

#include "model/text.h"

namespace berth::simulator {

std::string svg_document(double height, std::string_view content) {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='1000' height='{0:g}' "
      "viewBox='0 0 1000 {0:g}' font-family='sans-serif' font-size='12' fill='#222222'>\n"
      "<rect width='1000' height='{0:g}' fill='white'/>\n{1}</svg>\n",
      height, content);
}

std::string svg_text(double x, double y, std::string_view text, std::string_view attributes) {
  std::string escaped;
  for (const char c : printable(text)) {
    escaped += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string{c};
  }
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, escaped);
}

std::string svg_rule(double x1, double y1, double x2, double y2) {
  return fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' stroke='#dddddd'/>\n", x1, y1, x2, y2);
}

double tick_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 10)));
  for (const double step : {power, 2 * power, 5 * power}) {
    if (span / step <= 10) return step;
  }
  return 10 * power;
}

std::string panel_title(double top, std::string_view title) {
  return svg_text(plot_left, top - 14, title, "font-size='15' font-weight='bold'");
}

std::string level_rule(double top, double part, std::string_view label) {
  const double y = top + panel_height * (1 - part);
  return svg_rule(plot_left, y, plot_left + plot_width, y) +
         svg_text(plot_left - 8, y + 4, label, "text-anchor='end'");
}

std::string upright_rule(double top, double part, std::string_view label) {
  const double x = plot_left + plot_width * part;
  const double bottom = top + panel_height;
  return svg_rule(x, top, x, bottom) + svg_text(x, bottom + 17, label, "text-anchor='middle'");
}

std::string axis_caption(double top, std::string_view caption) {
  return svg_text(plot_left + plot_width / 2, top + panel_height + 35, caption,
                  "text-anchor='middle'");
}

std::string percent_axis(double top) {
  std::string svg;
  for (int percent = 0; percent <= 100; percent += 25) {
    svg += level_rule(top, percent / 100.0, fmt::format("{}%", percent));
  }
  return svg;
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
  std::string svg;
  for (int tick = 0; tick * step <= span * (1 + 1e-9); ++tick) {
    svg += upright_rule(top, tick * step / span, fmt::format("{:g}", tick * step));
  }
  return svg + axis_caption(top, fmt::format("{} from the start", unit.first));
}

}  // namespace berth::simulator
