#pragma once

#include <cstdint>
#include <map>

#include <absl/container/btree_map.h>

#include "scheduler/state/runs/runs.h"

namespace berth::scheduler {

// What waits for one pool.
struct PoolDemand {
  struct OfQueue {
    const Queue* queue = nullptr;
    std::uint64_t jobs = 0;
  };

  // By id, only the queues that have jobs waiting.
  absl::btree_map<std::uint32_t, OfQueue> queues;
  // By the groups of nodes that suit them and then by queue id, what jobs wait for.
  std::map<GroupIds, absl::btree_map<std::uint32_t, Totals>> by_nodes;
  // By id, how many entries of `by_nodes` have a group.
  absl::flat_hash_map<std::uint32_t, std::int64_t> wanted_groups;
  // Of the distinct shapes of job, however many wait of each.
  Counts<std::int32_t> priorities;
  SizeRange sizes;
};

// What the jobs in line want of each pool. A job counts in every pool in which it could start.
class Demand {
 public:
  Demand(const Runs& runs, Usage& usage, ChangeTracker& changes)
      : runs_(runs), usage_(usage), changes_(changes) {}

  // Adds so many jobs or gangs, or takes them away.
  void count_jobs(const Payer& payer, const GroupIds& nodes, const Charge& charge,
                  std::int64_t units);

  void count_priority(const Pool& pool, std::int32_t priority, int sign) {
    pools_[pool.id].priorities.count(priority, sign);
  }
  void count_size(const Pool& pool, const Amounts& need, int sign) {
    pools_[pool.id].sizes.count(need, sign);
  }

  [[nodiscard]] const PoolDemand& on(const Pool& pool) const { return pools_[pool.id]; }

  // A job runs on the group's nodes, or waits for them.
  [[nodiscard]] bool is_sought(const Pool& pool, const nodedb::NodeGroup& group) const {
    return on(pool).wanted_groups.contains(group.id) ||
           runs_.on(pool).occupied_by_group.contains(group.id);
  }

 private:
  const Runs& runs_;
  Usage& usage_;
  ChangeTracker& changes_;
  ById<PoolDemand> pools_;
};

}  // namespace berth::scheduler
