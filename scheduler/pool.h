#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "jobdb/slab.h"
#include "nodedb/node_db.h"
#include "scheduler/queue.h"
#include "scheduler/size_range.h"

namespace berth::scheduler {

using jobdb::no_ref;
using jobdb::Ref;
using nodedb::Node;

struct PoolVerdict;
struct Shape;
struct Verdict;

// A run's priority on its node. Runs that borrow another pool's node rank below all others.
using Rank = std::int64_t;
[[nodiscard]] constexpr Rank rank_of(std::int32_t priority, bool borrows) {
  return borrows ? priority - (Rank{1} << 33) : priority;
}
[[nodiscard]] constexpr bool is_borrower(Rank rank) { return rank < -(Rank{1} << 32); }

// Runs without a deadline count as ending this long after their start: later than any run with
// one, and oldest first.
constexpr Duration unknown_length{std::int64_t{1} << 56};
[[nodiscard]] constexpr Time end_of(Time start, std::uint32_t deadline_seconds) {
  return start + (deadline_seconds == 0 ? unknown_length : std::chrono::seconds(deadline_seconds));
}
[[nodiscard]] constexpr bool is_known(Time end) { return end < Time(unknown_length); }

// Sorts the first to be evicted first: lowest rank, then youngest.
struct Evictable {
  Rank rank = 0;
  Time since;
  std::uint64_t serial = 0;
  Ref holding = no_ref;

  friend bool operator<(const Evictable& a, const Evictable& b) {
    return std::tie(a.rank, b.since, b.serial) < std::tie(b.rank, a.since, a.serial);
  }
};

struct Ending {
  Time at;
  std::uint64_t serial = 0;
  Ref holding = no_ref;

  auto operator<=>(const Ending&) const = default;
};

struct Usage {
  Totals allocated;
  Totals queued;
};

// One queue's part in one pool.
struct Account {
  Queue* queue = nullptr;
  Usage usage;
  std::vector<Usage> by_class;
  // What short runs that have ended still count for.
  Totals penalty;
  std::uint64_t queued_jobs = 0;
  std::uint64_t running_jobs = 0;
  // Its preemptible holdings on the pool's own nodes.
  absl::btree_set<Evictable> evictable;

  // Dominant shares, as of the last `divide`.
  double demand = 0;
  double capped_demand = 0;
  double fair_share = 0;
  double entitlement = 0;
  // The entitlement before it is cut to the demand.
  double ceiling = 0;
};

// Room that is being gathered for one job or gang.
struct Reservation {
  struct Seats {
    Node* node = nullptr;
    Amounts needed;
  };

  std::uint64_t serial = 0;
  JobId job;
  Queue* queue = nullptr;
  std::shared_ptr<const Verdict> verdict;
  // By node id. Empty until the nodes are chosen.
  std::map<std::uint32_t, Seats> plan;
  // When the last run that is in the way ends.
  Time horizon;
  // maxReservedFraction lets it hold less than it needs, so `horizon` is no promise.
  bool is_partial = false;
  // Preemptible holdings that use its room. An entry may be out of date.
  std::vector<Ref> passers;
  // What choosing the nodes cost, and the pool's `releases` at that time.
  std::uint64_t plan_cost = 0;
  std::uint64_t planned_at = 0;
};

struct Pool {
  nodedb::NodeDb* nodes = nullptr;
  PoolConfig config;
  bool is_configured = false;
  std::vector<Pool*> lenders;
  std::vector<Pool*> borrowers;

  // What shares and fractions are parts of, floating resources included.
  Totals capacity;
  std::vector<std::pair<Slot, double>> fairness_scales;

  // By queue id; null for a queue that has had no job here.
  std::vector<std::unique_ptr<Account>> accounts;
  Totals allocated;
  // The shapes with jobs that wait for this pool.
  absl::flat_hash_map<Shape*, const PoolVerdict*> waiting;
  Tally<std::int32_t> waiting_priorities;
  // What its waiting jobs and its preemptible holdings need.
  SizeRange sizes;
  std::optional<Reservation> reservation;

  // Holdings on the pool's nodes, whichever pool they are charged to.
  absl::btree_set<Ending> endings;
  absl::btree_set<Evictable> evictable;
  Totals occupied;
  Totals stopping;
  // By id, nodes whose stopping runs may leave room that nobody has claimed.
  std::map<std::uint32_t, Node*> emptying;

  // As of the last `divide`. The least of each resource that a waiting or preemptible job needs,
  // and the accounts that may lose runs to fair share, furthest over first.
  Amounts least_need;
  std::vector<Account*> over_share;
  bool has_spare_runs = false;

  // It needs a pass.
  bool dirty = true;
  // Each rises so that answers remembered under its old value are asked again: when room may have
  // grown, when a node or cluster opens or closes, and when any holding or demand changes.
  std::uint64_t room_version = 1;
  std::uint64_t condition_version = 1;
  std::uint64_t changes = 1;
  std::uint64_t releases = 0;

  [[nodiscard]] const std::string& name() const { return nodes->name(); }

  [[nodiscard]] Account& account(Queue& queue) {
    if (accounts.size() <= queue.id) accounts.resize(queue.id + 1);
    std::unique_ptr<Account>& found = accounts[queue.id];
    if (!found) found = std::make_unique<Account>(Account{.queue = &queue});
    return *found;
  }

  void gain_room() {
    ++room_version;
    ++changes;
    dirty = true;
    for (Pool* borrower : borrowers) borrower->dirty = true;
  }
};

[[nodiscard]] inline Usage& usage_of(Account& account, const JobClass& job_class) {
  if (account.by_class.size() <= job_class.index) account.by_class.resize(job_class.index + 1);
  return account.by_class[job_class.index];
}

}  // namespace berth::scheduler
