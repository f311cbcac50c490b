#pragma once

#include <array>
#include <cstdint>

#include "scheduler/placement/room_tally.h"
#include "scheduler/placement/scoring/scorer.h"
#include "scheduler/state/reservations/reservations.h"

namespace berth::scheduler {

// What searches for one option came to, each with the host's version that it holds for.
struct FitMemory {
  struct Outcome {
    Version at = 0;
    Answer answer = Answer::no;
    ReservationSet passes;
    // How many maintenance windows the job could not end before.
    std::size_t windows = 0;
  };

  // Both are failures.
  Outcome in_open_room;
  Outcome in_reserved_room;
  // For jobs that end before all windows, and for others.
  std::array<Outcome, 2> if_drained;
  // What no nodes could be reserved under, which the reserver makes up; and from which time limit
  // on.
  std::array<std::uint64_t, 4> unreservable_under{};
  Time unreservable_from;
};

// One way for a waiting job or gang to run.
struct RoomRequest {
  const PoolOption& option;
  const Charge& charge;
  // When its time limit would end it, if it started now.
  Time ends_by;
  FitMemory& memory;
};

// Finds nodes for a job or a gang in the room that is free: filters, scores and picks. It changes
// nothing but the memory that it is given.
class NodeFinder {
 public:
  NodeFinder(const Capacity& capacity, const Reservations& reservations,
             const ChangeTracker& changes, const Scorer& scorer, WorkMeter& work)
      : capacity_(capacity),
        reservations_(reservations),
        changes_(changes),
        scorer_(scorer),
        work_(work) {}

  // It may use the room of the reservations that it `passes`.
  [[nodiscard]] Packing find(const RoomRequest& request, ReservationSet passes) const;
  // For a job that runs alone: the GPU that its part fits most tightly, among those that no
  // eviction could make whole anyway.
  [[nodiscard]] std::optional<Binding> find_on_pinned_gpu(const RoomRequest& request,
                                                          ReservationSet passes,
                                                          const HostedRuns& hosted) const;
  // False if some kind of member has no node with room, reserved or not.
  [[nodiscard]] bool may_have_room(const PoolOption& option) const;
  // Whether it has room in a cluster that will take leases again in a moment.
  [[nodiscard]] bool fits_busy_cluster(const RoomRequest& request, ReservationSet passes) const;
  // Whether it would fit once all our runs had ended, on the nodes that take work now.
  [[nodiscard]] Answer fits_if_drained(const RoomRequest& request) const;

 private:
  struct Search {
    const PoolOption& option;
    const NodeFilter& filter;
  };

  [[nodiscard]] Packing find(const RoomRequest& request, ReservationSet passes,
                             Availability wanted) const;
  [[nodiscard]] Packing find_for_single(const Search& search) const;
  [[nodiscard]] Packing find_for_gang(const Search& search) const;
  void move_off_gpu_nodes(const Search& search, Packing& packing) const;
  void move_to_best_liked_nodes(const Search& search, Packing& packing) const;

  const Capacity& capacity_;
  const Reservations& reservations_;
  const ChangeTracker& changes_;
  const Scorer& scorer_;
  WorkMeter& work_;
};

}  // namespace berth::scheduler
