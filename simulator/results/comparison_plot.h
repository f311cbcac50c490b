#pragma once

#include <span>
#include <string>

#include "simulator/results/figures.h"

namespace berth::simulator {

// A self-contained SVG picture of the main figures side by side, of how long jobs waited, and of
// how many did over time.
[[nodiscard]] std::string comparison_svg(std::span<const Outcome> outcomes);

}  // namespace berth::simulator
