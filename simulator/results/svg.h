#pragma once

#include <array>
#include <string>
#include <string_view>

#include "model/time.h"

// What the plots share. A panel is named by the height of its top.

namespace berth::simulator {

constexpr double plot_left = 60;
constexpr double plot_width = 720;
constexpr double panel_height = 200;
// From one panel's top to the next.
constexpr double panel_pitch = 290;
// Okabe and Ito's palette, which the colour-blind can tell apart, and then grey.
constexpr std::array<std::string_view, 7> plot_colours{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                       "#d55e00", "#56b4e9", "#bbbbbb"};

[[nodiscard]] std::string svg_document(double height, std::string_view content);
[[nodiscard]] std::string svg_text(double x, double y, std::string_view text,
                                   std::string_view attributes = {});
[[nodiscard]] std::string svg_rule(double x1, double y1, double x2, double y2);

// 1, 2 or 5 times a power of ten, so that `span` gets at most ten ticks.
[[nodiscard]] double tick_step(double span);

[[nodiscard]] std::string panel_title(double top, std::string_view title);
// A rule across the panel, at a part of its height.
[[nodiscard]] std::string level_rule(double top, double part, std::string_view label);
// A rule down the panel, at a part of its width.
[[nodiscard]] std::string upright_rule(double top, double part, std::string_view label);
[[nodiscard]] std::string axis_caption(double top, std::string_view caption);
[[nodiscard]] std::string percent_axis(double top);
[[nodiscard]] std::string time_axis(double top, Duration length);

}  // namespace berth::simulator
