#pragma once

#include <cstdint>

#include "scheduler/world.h"

// A pool's reservation, as in EASY backfilling: find when the runs' deadlines first leave room for
// the job, and let nothing start that would still be in its way then.

namespace berth::scheduler {

// On what terms a job may use the room of its pool's reservation.
enum class Passage : std::uint8_t {
  barred,
  // It is preemptible, and is evicted when the reserved job can start.
  yielding,
  // It is the reserved job, will have ended in time, or is more urgent.
  free,
};

[[nodiscard]] Passage passage_of(const World& world, const Bid& bid, const Option& option);
// Whether the bid's queue has the better claim by fair share.
[[nodiscard]] bool has_better_claim(const Bid& bid, Pool& pool);

// Lets those passers stay who, once evicted, could take their room straight back by fair share.
void excuse_entitled_passers(World& world, Pool& pool);

// Replaces any reservation that the pool has. The job must fit once the pool is drained.
void reserve(World& world, Pool& pool, const Lane& lane, JobId job);
void drop_reservation(Pool& pool);
// Also wakes the other pools, where it may have kept part of a cap or its job's one reservation.
void give_up_reservation(World& world, Pool& pool);
// Keeps the reservation, but lets go of its nodes until the next `renew_plan`.
void clear_plan(Pool& pool);
// Chooses the nodes again if the plan has failed or is worth improving, and withholds their room.
// Returns false if there is no plan to be had.
[[nodiscard]] bool renew_plan(World& world, Pool& pool);
// Call this after taking or freeing room on a node in the middle of a pass.
void update_withheld(World& world, Pool& pool, const Node& node);

[[nodiscard]] Pool* find_reservation(World& world, JobId job);
// When the reserved job will have its room, if deadlines say.
[[nodiscard]] std::optional<Time> estimate_of(const World& world, const Reservation& reservation);

}  // namespace berth::scheduler
