#pragma once

#include <optional>

#include "scheduler/preemption/victims.h"

namespace berth::scheduler {

// Chooses whom else to evict so that a job keeps to the caps that it has reached, on the cheapest
// grounds and with few runs. `for_room` are evicted anyway. Nothing if there are not enough.
[[nodiscard]] std::optional<VictimList> choose_for_caps(Victims& victims, std::span<const Cap> caps,
                                                        const Totals& job,
                                                        const VictimList& for_room);

// What evicting it frees under the cap.
[[nodiscard]] Wide relief_of(const Victim& victim, const Cap& cap);

}  // namespace berth::scheduler
