#pragma once

#include <string>

#include "simulator/scenario.h"
#include "spec/configuration/config.h"

// Each adds jobs, and the queues that they name, to a scenario.

namespace berth::simulator {

// Makes up the cluster if the scenario has none.
[[nodiscard]] Status add_trace(const Trace& trace, const ScenarioSources& sources,
                               const spec::Config& config, Scenario& scenario);

[[nodiscard]] Status add_job_file(std::string text, std::string source, const spec::Config& config,
                                  Scenario& scenario);

}  // namespace berth::simulator
