#pragma once

#include <cstdint>
#include <optional>

#include "scheduler/limits.h"
#include "scheduler/preemption.h"

// Whether a job starts now. Rounds, explanations and dry runs all ask here, so they cannot
// disagree.

namespace berth::scheduler {

// In the order of testing. `room` is last, so it always means that nothing else is lacking.
enum class Obstacle : std::uint8_t {
  none,
  cordoned_queue,
  cap,
  rate_limit,
  // It has room in a cluster that will take leases again in a moment.
  busy_executor,
  // It would not fit even if all our runs ended: nodes are closed, or foreign pods fill them.
  closed_nodes,
  room,
};

struct Decision {
  Obstacle obstacle = Obstacle::none;
  Cap cap;
  Time rate_allows_at;

  Seating seating;
  std::vector<Victim> victims;
  // It uses a reservation's room, and is evicted when that job can start.
  bool must_yield = false;

  [[nodiscard]] bool starts() const { return obstacle == Obstacle::none; }
};

// Changes nothing. Looks for victims only if it is given an `effort` to add that work to.
[[nodiscard]] Decision decide(World& world, const Bid& bid, const Option& option,
                              std::uint64_t* effort);

// Whether the job has free room in another of its pools, so that preempting would be in vain.
[[nodiscard]] Pool* find_free_pool(World& world, const Bid& bid, const Pool& apart_from);

// A claim for one member of a decision that starts.
[[nodiscard]] Holding claim_for(const World& world, const Bid& bid, const Option& option,
                                const nodedb::Seat& seat);

}  // namespace berth::scheduler
