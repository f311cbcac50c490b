#pragma once

#include <cstdint>
#include <tuple>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "scheduler/state/accounts/usage.h"
#include "scheduler/state/capacity/capacity.h"
#include "scheduler/state/runs/allocation.h"
#include "scheduler/state/runs/size_range.h"

namespace berth::scheduler {

// Sorts the first to be evicted first: lowest rank, then youngest.
struct Evictable {
  Rank rank = 0;
  Time since;
  std::uint64_t serial = 0;
  Ref allocation = no_ref;

  friend bool operator<(const Evictable& a, const Evictable& b) {
    return std::tie(a.rank, b.since, b.serial) < std::tie(b.rank, a.since, a.serial);
  }
};

struct Ending {
  Time at;
  std::uint64_t serial = 0;
  Ref allocation = no_ref;

  auto operator<=>(const Ending&) const = default;
};

// The allocations on one pool's nodes, whichever pool they are charged to.
struct HostedRuns {
  struct Emptying {
    const Node* node = nullptr;
    Holding leaving;
  };

  absl::btree_set<Ending> endings;
  absl::btree_set<Evictable> evictable;
  // By queue id, the evictable ones that are charged to this pool.
  ById<absl::btree_set<Evictable>> evictable_by_queue;
  SizeRange evictable_sizes;
  Totals occupied;
  // By the id of a node group, without empty entries.
  absl::flat_hash_map<std::uint32_t, Totals> occupied_by_group;
  // By id, the nodes with runs that are about to leave.
  absl::btree_map<std::uint32_t, Emptying> emptying;
  // The GPUs that no eviction could make whole, by node id, with the parts that cannot be evicted.
  absl::btree_map<std::pair<std::uint32_t, SharedGpu>, std::pair<Node*, Amount>> pinned_gpus;
  // What those have beside these parts.
  Wide rest_of_pinned_gpus = 0;
};

// Every claim, live run and stopping run.
//
// A node's `taken` is the sum of its allocations' needs, and a queue's usage is the sum of the
// charges of those that are not stopping. The indexes and the executors' counts follow too.
class Runs {
 public:
  Runs(Capacity& capacity, Usage& usage, ChangeTracker& changes)
      : capacity_(capacity), usage_(usage), changes_(changes) {}

  // Takes the room, even if that puts the node in debt.
  Allocation& add(Allocation&& allocation);
  void release(Allocation& allocation);
  // Undoes the latest `release` that is not yet undone.
  void put_back(Allocation allocation);

  // The only way to change an allocation's phase, host or times.
  template <typename Change>
  void edit(Allocation& allocation, const Change& change) {
    count(allocation, -1);
    change(allocation);
    allocation.group = group_of(*allocation.node);
    count(allocation, 1);
  }
  // Counts runs under the groups that their nodes have now. Call it before the fleet's garbage
  // goes.
  void follow_fleet();
  // Frees its queue of it. Its job forgets it unless the caller means to undo this.
  void begin_stopping(Allocation& allocation);
  // Makes a claim a live run. `find` knows it from now on if it has an id.
  void open(Allocation& claim);
  void acknowledge(Allocation& allocation);
  // For a claim that is about to be leased: the devices of its fellow sharers, or else the first
  // that no run has.
  [[nodiscard]] std::vector<std::uint16_t> choose_devices(const Allocation& claim) const;

  [[nodiscard]] Allocation& operator[](Ref ref) { return allocations_[ref]; }
  [[nodiscard]] const Allocation& operator[](Ref ref) const { return allocations_[ref]; }
  [[nodiscard]] Allocation* find(RunId run);
  [[nodiscard]] const HostedRuns& on(const Pool& pool) const { return hosted_[pool.id]; }
  // What the node's stopping runs will give back, unless they are overdue.
  [[nodiscard]] const Holding& leaving(const Node& node) const;
  // For a job that has an allocation, with its gang.
  [[nodiscard]] Charge charge_of(const jobdb::JobDb& jobs, const Job& member) const;
  [[nodiscard]] static std::vector<Ref> in_cluster(const Cluster& cluster);
  // Live runs and claims.
  [[nodiscard]] std::uint64_t occupants(const Cluster& cluster) const {
    return occupants_[cluster.id];
  }

  template <typename Visitor>
  void for_each_run(const Visitor& visit) const {
    for (const auto& [id, ref] : by_run_) visit(allocations_[ref]);
  }

 private:
  [[nodiscard]] static std::uint32_t group_of(const Node& node) {
    return node.group == nullptr ? no_group : node.group->id;
  }
  Allocation& insert(Allocation&& allocation);
  void count(const Allocation& allocation, int sign);
  void count_on_host(const Allocation& allocation, int sign);
  void note_freed_queue(const Allocation& allocation);

  Capacity& capacity_;
  Usage& usage_;
  ChangeTracker& changes_;
  jobdb::Slab<Allocation> allocations_;
  absl::flat_hash_map<RunId, Ref> by_run_;
  ById<HostedRuns> hosted_;
  ById<std::uint64_t> occupants_;
  std::uint64_t serials_ = 0;
  nodedb::Fleet::Revision followed_ = 0;
};

}  // namespace berth::scheduler
