#pragma once

#include <string>

#include "simulator/simulation.h"

namespace berth::simulator {

// CSV with a header and a row for each run. docs/simulator.md gives the columns.
[[nodiscard]] std::string runs_csv(const Scenario& scenario, const History& history);

}  // namespace berth::simulator
