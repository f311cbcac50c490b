#pragma once

#include <string>

#include "simulator/simulation.h"

namespace berth::simulator {

// A self-contained SVG picture of utilisation, each queue's share, and free GPUs over time.
[[nodiscard]] std::string plot_svg(const Scenario& scenario, const History& history);

}  // namespace berth::simulator
