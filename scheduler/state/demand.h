#pragma once

#include <cstdint>

#include <absl/container/btree_map.h>

#include "scheduler/state/runs.h"

namespace berth::scheduler {

// What waits for one pool.
struct PoolDemand {
  struct OfQueue {
    const Queue* queue = nullptr;
    std::uint64_t jobs = 0;
  };

  // By id, only the queues that have jobs waiting.
  absl::btree_map<std::uint32_t, OfQueue> queues;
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
  void count_jobs(const Pool& pool, const Queue& queue, const Charge& charge, std::int64_t units) {
    auto& queues = pools_[pool.id].queues;
    const auto entry = queues.try_emplace(queue.id, PoolDemand::OfQueue{&queue}).first;
    entry->second.jobs += units * charge.members;
    if (entry->second.jobs == 0) queues.erase(entry);
    usage_.count_queued(pool, queue, charge, units);
    // Demand moves entitlements, and with them who may preempt whom.
    if (!runs_.on(pool).evictable.empty()) changes_.wake(pool);
  }

  void count_priority(const Pool& pool, std::int32_t priority, int sign) {
    pools_[pool.id].priorities.count(priority, sign);
  }
  void count_size(const Pool& pool, const Amounts& need, int sign) {
    pools_[pool.id].sizes.count(need, sign);
  }

  [[nodiscard]] const PoolDemand& on(const Pool& pool) const { return pools_[pool.id]; }
  [[nodiscard]] std::uint64_t queued_jobs(const Pool& pool, const Queue& queue) const {
    const auto found = on(pool).queues.find(queue.id);
    return found == on(pool).queues.end() ? 0 : found->second.jobs;
  }

 private:
  const Runs& runs_;
  Usage& usage_;
  ChangeTracker& changes_;
  ById<PoolDemand> pools_;
};

}  // namespace berth::scheduler
