#pragma once

#include <optional>

#include "scheduler/preemption/victims.h"

// Chooses whom to evict: those on the cheapest grounds that will do, among them as few runs as the
// search finds, and among those the youngest. A gang that is a victim costs all its runs.

namespace berth::scheduler {

struct VictimChoice {
  Bindings bindings;
  // Empty if runs that are already stopping leave enough.
  VictimList victims;
};

[[nodiscard]] std::optional<VictimChoice> choose_for_single(Victims& victims, const Kind& job,
                                                            WorkMeter& work);

// The tally has been offered the room that needs no victim.
[[nodiscard]] std::optional<VictimChoice> choose_for_gang(Victims& victims, const Members& members,
                                                          RoomTally& tally, WorkMeter& work);

}  // namespace berth::scheduler
