#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "scheduler/state/runs.h"

namespace berth::scheduler {

// The nodes that a reserved job is to start on.
struct ReservedNodes {
  struct Held {
    Node* node = nullptr;
    // One for each kind of member that goes there, with their number.
    absl::InlinedVector<std::pair<Need, Amount>, 1> needs;
    // How much is kept idle now.
    Holding withheld;
  };

  // By node id.
  std::map<std::uint32_t, Held> by_id;
  // For unlike members.
  std::vector<Binding> bindings;
  // When the last run that is in the way is expected to end.
  Time horizon;
  // What choosing them cost, and the pool's count of releases at that time.
  std::uint64_t cost = 0;
  std::uint64_t chosen_at = 0;
};

// Room that is being gathered for one job or gang.
struct Reservation {
  std::uint64_t serial = 0;
  const Pool* pool = nullptr;
  JobId job;
  const Queue* queue = nullptr;
  UserId user = 0;
  Charge charge;
  // Empty until they are chosen.
  ReservedNodes nodes;
  // maxReservedFraction lets it hold less than it needs, so the horizon is no promise.
  bool is_partial = false;
  // Allocations that must yield its room, oldest first. An entry may be out of date.
  std::vector<Ref> backfilled;

  [[nodiscard]] Payer payer() const { return {pool, queue, user}; }
  [[nodiscard]] const PriorityClass& rules() const { return charge.job_class->rules; }
};

// Each pool's one reservation. A node's `withheld` is what its pool's reservation says.
class Reservations {
 public:
  // By pool id.
  using Snapshot = std::map<std::uint32_t, Reservation>;

  Reservations(const SchedulingConfig& config, const Runs& runs, ChangeTracker& changes)
      : config_(config), runs_(runs), changes_(changes) {}

  [[nodiscard]] const Reservation* in(const Pool& pool) const {
    const auto found = by_pool_.find(pool.id);
    return found == by_pool_.end() ? nullptr : &found->second;
  }
  [[nodiscard]] const Reservation* of(JobId job) const;
  [[nodiscard]] const Snapshot& all() const { return by_pool_; }
  // What the node would have left at the horizon, with the job on it.
  struct Outlook {
    Room room;
    bool has_room_for_job = true;
  };
  [[nodiscard]] Outlook outlook_on(const Reservation& reservation,
                                   const ReservedNodes::Held& held) const;

  // The pool must have none.
  void open(const Payer& payer, JobId job, const Charge& charge);
  void close(const Pool& pool);
  // These need a reservation in the pool.
  void set_nodes(const Pool& pool, ReservedNodes nodes);
  void add_backfilled(const Allocation& allocation);
  // Forgets the backfilled allocations that have gone, and withholds what the job needs.
  void withhold(const Pool& pool);
  // Call this after taking or freeing room on a node in the middle of a pass.
  void rebalance(const Pool& pool, const Node& node);

  void restore(Snapshot snapshot);

 private:
  void set_withheld(const Pool& pool, ReservedNodes::Held& held, const Holding& withheld);

  const SchedulingConfig& config_;
  const Runs& runs_;
  ChangeTracker& changes_;
  Snapshot by_pool_;
  std::uint64_t serials_ = 0;
};

}  // namespace berth::scheduler
