#pragma once

#include <cstdint>

#include "model/run.h"
#include "scheduler/state/accounts/usage.h"
#include "scheduler/state/runs/run_time.h"

namespace berth::scheduler {

// A run's priority on its node. Runs that borrow another pool's node rank below all others.
using Rank = std::int64_t;
[[nodiscard]] constexpr Rank rank_of(std::int32_t priority, bool borrows) {
  return borrows ? priority - (Rank{1} << 33) : priority;
}
[[nodiscard]] constexpr bool is_borrower(Rank rank) { return rank < -(Rank{1} << 32); }

enum class Phase : std::uint8_t {
  // Room that is promised to a job. It becomes a run once nothing that is stopping is in its way.
  claim,
  live,
  // The run is over for its job and its queue, but keeps its room until the executor lets go.
  stopping,
};

// Keeps a run from being evicted for fair share. preemption/victims.h says when and why.
struct Protection {
  // The pool's epoch when it was placed. Zero protects nothing.
  Version epoch = 0;
  // The share that it brought its queue to.
  double share = 0;
};

// Room on a node that one job has, or is about to have or to lose.
struct Allocation {
  Ref self = no_ref;
  // None once its run is over, and for room that a trial only supposes to be taken.
  Ref job = no_ref;
  Phase phase = Phase::claim;
  // The executor has listed it or reported on it.
  bool acknowledged = false;
  // Listings in a row that have lacked it.
  std::uint8_t missed = 0;
  // From its lease.
  std::uint32_t expected_seconds = 0;

  Node* node = nullptr;
  // The pool that is charged, and the node's. The host is null once the node has gone.
  const Pool* pool = nullptr;
  const Pool* host = nullptr;
  const Queue* queue = nullptr;
  UserId user = 0;
  // The group that its node had when it was counted. `Runs` sets it.
  std::uint32_t group = no_group;
  const JobClass* job_class = nullptr;
  Amounts charge;
  Amounts need;
  // Set if the GPUs in `need` are a part of one.
  SharedGpu gpu;
  // When it is expected to end.
  Time ends;

  std::uint64_t serial = 0;
  // The serial of the reservation whose room it uses, if it must yield that room.
  std::uint64_t yields_to = 0;
  Protection protection;
  std::uint64_t listed_in = 0;
  std::uint64_t sent_in = 0;
  // Until it is leased, only `scheduled_priority` and `leased_at` are set.
  Run run;
  JobSetPtr job_set;
  // What keeps it from starting, as its executor last listed it.
  std::string obstacle;

  void expect(std::uint32_t seconds) {
    expected_seconds = seconds;
    ends = expected_end(run.leased_at, seconds);
  }

  [[nodiscard]] Payer payer() const { return {pool, queue, user}; }
  [[nodiscard]] Holding holding() const { return Holding::of(need, gpu); }
  [[nodiscard]] bool is_at_home() const { return pool == host; }
  [[nodiscard]] Rank rank() const { return rank_of(run.scheduled_priority, pool != host); }
  [[nodiscard]] bool is_evictable() const {
    return phase != Phase::stopping && job_class->rules.preemptible && job != no_ref;
  }
  // Nobody counts on the room of a run that takes too long to stop.
  [[nodiscard]] bool is_about_to_leave() const {
    return phase == Phase::stopping && is_known(ends);
  }
};

}  // namespace berth::scheduler
