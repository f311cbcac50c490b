#pragma once

#include <cstdint>

#include "scheduler/world.h"

// How jobs get into the engine, and into line.

namespace berth::scheduler {

// Null if the job is rejected at once, or is known already.
Job* admit_job(World& world, const NewJob& job);
void restore_job(World& world, const NewJob& job, const JobProgress& progress, const Run* run);

// What one round has spent on verdicts.
struct IntakeBudget {
  std::uint64_t work = 0;
};

// Gives arrivals their verdicts, and rejects them, parks them or puts them in their lanes. Queues
// take turns, so one that sends costly gangs delays only itself.
void take_arrivals(World& world, IntakeBudget& budget);

// Lines up the parked jobs whose time has come.
void wake_parked(World& world);

// When a gang that lacks members gives up.
[[nodiscard]] Time patience_of(const World& world, const jobdb::Gang& gang);

}  // namespace berth::scheduler
