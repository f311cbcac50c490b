#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "scheduler/backfill/backfill_rules.h"
#include "scheduler/preemption/reclaimable_room.h"

// Who may be evicted for whom.
//
// Why preemption ends. Within an epoch no job arrives or ends, and each eviction lowers one of:
//
//   1. the number of waiting jobs that have never been displaced; or, leaving that as it is,
//   2. the number of jobs without a protected run at the highest rank, then without any run at that
//      rank, then the same two for the next rank, and so on, compared in that order.
//
// Only the start of a job that was displaced before can leave the first as it is. If its victims
// are of lower ranks, its own rank gains a run. If some are of its own rank, they are unprotected,
// and its own run is protected. A start in free room lowers the second too. Neither is ever below
// zero, so every pool comes to rest whatever the shares, weights and settings.
//
// Protection outlasts its epoch while the queue is still entitled to the share that the run brought
// it to. Otherwise every unrelated arrival would let the same jobs go round once more.
//
// A guarantee heeds neither ranks nor protection. A job may appeal to one once in an epoch, so
// those evictions are finitely many, and the argument holds after the last. Once is enough, since
// no other queue may evict a run that a guarantee covers.

namespace berth::scheduler {

// In the order in which victims are sought.
enum class Grounds : std::uint8_t {
  used_reserved_room,
  borrowed_node,
  urgency,
  fair_share,
  share_of_nodes,
  guarantee
};

// What a job appeals to beyond its class, in the order in which it tries them.
enum class Appeal : std::uint8_t {
  share_of_pool,
  share_of_own_nodes,
  guarantee_from_over_share,
  guarantee
};

// Narrows a search to victims that count towards one of these caps, if there are any.
struct VictimScope {
  std::span<const Cap> caps;
  // Their room is not needed, so they may be on any node.
  bool is_anywhere = false;
};

// A job, or a gang with all its members.
struct Victim {
  Job* leader = nullptr;
  Grounds grounds = Grounds::urgency;
  Rank rank = 0;
  absl::InlinedVector<const Allocation*, 1> allocations;
  Charge charge;

  // A claim is free to take back, since nothing of it has started.
  [[nodiscard]] std::size_t runs_killed() const {
    return allocations.front()->phase == Phase::live ? allocations.size() : 0;
  }
  [[nodiscard]] bool is_dearer_than(const Victim& other) const {
    return grounds != other.grounds || rank > other.rank;
  }
};

using VictimList = std::vector<const Victim*>;

[[nodiscard]] inline std::size_t runs_killed(const VictimList& victims) {
  std::size_t runs = 0;
  for (const Victim* victim : victims) runs += victim->runs_killed();
  return runs;
}

// What one job may evict, and where. It lasts for one search, and changes nothing.
class Victims {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    const Capacity& capacity;
    const Runs& runs;
    const Reservations& reservations;
    const ChangeTracker& changes;
    const Caps& caps;
    const ShareTree& shares;
    const BackfillRules& backfill;
    WorkMeter& work;
  };

  // The contest is the one that the appeal is about.
  Victims(const Parts& parts, const Candidate& taker, const PoolOption& option, Appeal appeal,
          const Contest& contest, VictimScope scope = {});

  // Shows them cheapest first, by grounds, rank and youth, until `stop_at` is true. Each lasts as
  // long as this object.
  bool any_of(const std::function<bool(const Victim&)>& stop_at);
  // For one that another search found. It is not shown again.
  const Victim& adopt(Job& leader, Grounds grounds);
  // Adds them to the toll, unless fair share or a guarantee does not allow that.
  [[nodiscard]] bool take(const VictimList& victims, Toll& toll) const;

  // Whether the job may have the room of that node's runs.
  [[nodiscard]] bool may_use(const Node& node) const;
  // What the job could have there without a victim, once stopping runs have gone.
  [[nodiscard]] Room room_on(const Node& node) const;

  [[nodiscard]] const NodeFilter& filter() const { return filter_; }
  // The reservations on whose nodes it may evict.
  [[nodiscard]] ReservationSet may_disturb() const { return may_disturb_; }
  [[nodiscard]] const Reclaimer& reclaimer() const { return reclaimer_; }

 private:
  using Visitor = std::function<bool(const Victim&)>;

  bool any_backfilled(const Visitor& stop_at);
  bool any_outranked(const Pool& pool, const Visitor& stop_at);
  bool any_over_share(const Visitor& stop_at);
  bool any_borrower(const Pool& pool, const Visitor& stop_at);
  [[nodiscard]] bool may_have_victims(const Queue& queue) const;
  [[nodiscard]] bool is_sheltered(const Victim& victim, const Toll& so_far) const;
  [[nodiscard]] bool may_take(const Victim& victim, const Toll& so_far) const;
  bool show(const Allocation& run, Grounds grounds, const Visitor& stop_at);
  [[nodiscard]] bool is_protected(const Allocation& run) const;

  const Parts& parts_;
  const Candidate& taker_;
  const PoolOption& option_;
  const Pool& pool_;
  const Appeal appeal_;
  const VictimScope scope_;
  // The highest queue with one of the scope's caps, and the pools that those cover.
  const Queue* capped_ = nullptr;
  absl::InlinedVector<const Pool*, 1> pools_;
  // Its own.
  const Reservation* const reservation_;
  const Reclaimer reclaimer_;
  const NodeFilter filter_;
  ReservationSet may_disturb_;
  absl::flat_hash_set<const Job*> shown_;
  std::deque<Victim> victims_;
};

}  // namespace berth::scheduler
