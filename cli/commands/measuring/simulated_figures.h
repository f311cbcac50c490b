#pragma once

#include <span>
#include <string>

#include "cli/framework/output.h"
#include "simulator/results/figures.h"

// What `berth simulate` prints, for one configuration and for several.

namespace berth::cli {

[[nodiscard]] Json simulation_json(const simulator::Outcome& result);
[[nodiscard]] std::string simulation_text(const simulator::Outcome& result);

[[nodiscard]] Json comparison_json(std::span<const simulator::Outcome> results);
[[nodiscard]] std::string comparison_text(std::span<const simulator::Outcome> results);

}  // namespace berth::cli
