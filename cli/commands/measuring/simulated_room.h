#pragma once

#include <string>

#include "cli/framework/output.h"
#include "simulator/simulation.h"

// What `berth simulate` says of free GPUs and of topology.

namespace berth::cli {

// Digits past the sixth place are noise from adding up.
[[nodiscard]] double to_six_places(double number);

// Adds keys to the object.
void add_room_json(Json& json, const simulator::Scenario& scenario,
                   const simulator::History& history);

// Empty if no GPU was shared or unusable, and there are no levels.
[[nodiscard]] std::string room_text(const simulator::Scenario& scenario,
                                    const simulator::History& history);

}  // namespace berth::cli
