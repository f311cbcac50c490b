#pragma once

#include <string>

#include "simulator/simulation.h"

namespace berth::simulator {

// A self-contained SVG picture of utilisation, and of each queue's share, over time.
[[nodiscard]] std::string plot_svg(const Scenario& scenario, const History& history);

}  // namespace berth::simulator
