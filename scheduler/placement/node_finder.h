#pragma once

#include <cstdint>

#include "scheduler/placement/room_tally.h"
#include "scheduler/placement/scoring/scorer.h"
#include "scheduler/state/reservations.h"

namespace berth::scheduler {

// Whether a job may use the room that a reservation withholds. If so it takes that room first,
// which leaves the open room to those who may not.
enum class Reach : std::uint8_t { open, all };

// What searches for one option came to, each with the host's version that it holds for.
struct FitMemory {
  struct Failure {
    Version at = 0;
    Answer answer = Answer::no;
  };

  Failure in_open_room;
  Failure in_all_room;
  Failure if_drained;
  // No nodes could be reserved under these conditions.
  Version unreservable_at = 0;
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

  [[nodiscard]] Packing find(const PoolOption& option, const Charge& charge, Reach reach,
                             FitMemory& memory) const;
  // False if some kind of member has no node with room, reserved or not.
  [[nodiscard]] bool may_have_room(const PoolOption& option) const;
  // Whether it has room in a cluster that will take leases again in a moment.
  [[nodiscard]] bool fits_busy_cluster(const PoolOption& option, const Charge& charge,
                                       Reach reach) const;
  // Whether it would fit once all our runs had ended, on the nodes that take work now.
  [[nodiscard]] Answer fits_if_drained(const PoolOption& option, const Charge& charge,
                                       FitMemory& memory) const;

 private:
  struct Search {
    const PoolOption& option;
    const Charge& charge;
    Reach reach;
    Availability wanted;
  };

  [[nodiscard]] Packing find(Search search) const;
  [[nodiscard]] Packing find_for_single(const Search& search) const;
  [[nodiscard]] Packing find_for_gang(const Search& search) const;
  void move_to_best_liked_nodes(const Search& search, Packing& packing) const;

  const Capacity& capacity_;
  const Reservations& reservations_;
  const ChangeTracker& changes_;
  const Scorer& scorer_;
  WorkMeter& work_;
};

}  // namespace berth::scheduler
