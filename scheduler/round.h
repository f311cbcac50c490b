#pragma once

#include "scheduler/world.h"

namespace berth::scheduler {

// Brings lanes and reservations up to date with the fleet. Call this before reading either.
void catch_up(World& world);

// Places what can be placed, until nothing more changes or the round's budget is spent. Pools that
// have work left over stay dirty.
void run_round(World& world);

}  // namespace berth::scheduler
