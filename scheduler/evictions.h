#pragma once

#include "scheduler/decision.h"

// Like a placement, an eviction is tentative until the end of its round. The job that it was for
// may lose its claim again meanwhile, and then its victim never hears of it.

namespace berth::scheduler {

// Frees the victim's queue of it and counts its room as about to come free.
void begin_eviction(World& world, const Bid& bid, const Option& option, const Victim& victim);

// Spares the victims whose room no claim needs after all, and preempts the others.
void settle_evictions(World& world);

}  // namespace berth::scheduler
