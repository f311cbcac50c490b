#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "scheduler/state/accounts/job_classes.h"
#include "scheduler/state/accounts/queues.h"
#include "scheduler/state/by_id.h"

namespace berth::scheduler {

// Adds to one entry of a map of totals, and keeps no empty ones.
template <typename Map, typename Number>
void count_under(Map& totals, std::uint32_t id, const nodedb::Dense<Number>& amounts,
                 std::int64_t times) {
  const auto entry = totals.try_emplace(id).first;
  entry->second.add(amounts, times);
  if (entry->second.is_zero()) totals.erase(entry);
}

// Whom a job is charged to.
struct Payer {
  const Pool* pool = nullptr;
  const Queue* queue = nullptr;
  UserId user = 0;
};

// The part in one pool of one queue, with all those below it.
struct Account {
  struct Part {
    Totals allocated;
    Totals queued;

    [[nodiscard]] Wide wanted(Slot slot) const { return allocated[slot] + queued[slot]; }
  };
  struct OfUser : Part {
    // Of what is allocated.
    Totals preemptible;
  };
  struct OfClass : Part {
    const JobClass* job_class = nullptr;

    [[nodiscard]] bool is_evictable_below(std::int32_t priority) const {
      return job_class != nullptr && job_class->rules.preemptible &&
             job_class->rules.priority < priority;
    }
  };

  // Null until something is counted.
  const Queue* queue = nullptr;
  Totals allocated;
  Totals queued;
  // The part of those two that belongs to jobs with devices.
  Totals wanted_with_devices;
  // By the class's index.
  std::vector<OfClass> by_class;
  // These two have no empty entries. The second leaves out guests, and is by the id of a node
  // group.
  absl::flat_hash_map<UserId, OfUser> by_user;
  absl::flat_hash_map<std::uint32_t, Totals> by_group;
  // What short runs that have ended still count for.
  Totals penalty;
  std::uint64_t running_jobs = 0;

  [[nodiscard]] bool is_active() const {
    return queued[nodedb::pods_slot] + allocated[nodedb::pods_slot] > 0;
  }
  [[nodiscard]] const OfUser& of(UserId user) const;
  [[nodiscard]] Totals allocated_on(const GroupIds& groups) const;
  // What its runs hold that cannot be evicted.
  [[nodiscard]] Wide fixed(Slot slot) const;
};

// What each queue holds and wants. Runs and demand write it, and only sharing/ reads its amounts.
class Usage {
 public:
  Usage(const nodedb::ResourceSlots& slots, const Queues& queues, ChangeTracker& changes)
      : slots_(slots), tree_(queues), changes_(changes) {}

  // Each counts for the queue and for all above it. A negative count takes back.
  void count_allocated(const Payer& payer, const JobClass& job_class, std::uint32_t group,
                       const Amounts& charge, int sign);
  void count_queued(const Payer& payer, const Charge& charge, std::int64_t units);
  void count_running(const Payer& payer, int sign);
  void count_penalty(const Payer& payer, const Amounts& charge, int sign);
  // For a queue that moves: counts all that it has for the queues above it.
  void count_above(const Queue& queue, int sign);

  // Whether a change to the queue's runs in one pool may matter in another.
  [[nodiscard]] bool spans_pools(const Queue& queue) const {
    return queue.inherited.has_caps_across_pools || has_guarantees();
  }
  [[nodiscard]] bool has_guarantees() const { return !tree_.with_guarantees().empty(); }

  [[nodiscard]] const Account& account(const Pool& pool, const Queue& queue) const {
    return pools_[pool.id].accounts[queue.id];
  }
  [[nodiscard]] const ById<Account>& accounts(const Pool& pool) const {
    return pools_[pool.id].accounts;
  }
  // Over all queues.
  [[nodiscard]] const Totals& allocated(const Pool& pool) const {
    return pools_[pool.id].allocated;
  }
  // These three are over all pools.
  [[nodiscard]] const Totals& allocated(const Queue& queue) const {
    return queues_[queue.id].allocated;
  }
  [[nodiscard]] std::uint64_t running_jobs(const Queue& queue) const {
    return queues_[queue.id].running_jobs;
  }
  template <typename Measure>
  [[nodiscard]] Wide sum_over_pools(const Queue& queue, const Measure& measure) const {
    Wide sum = 0;
    for (const Pool* pool : queues_[queue.id].pools) sum += measure(account(*pool, queue));
    return sum;
  }
  // What runs hold that cannot be evicted, over all queues.
  [[nodiscard]] const Totals& fixed(const Pool& pool) const { return pools_[pool.id].fixed; }

 private:
  struct OfPool {
    ById<Account> accounts;
    Totals allocated;
    Totals fixed;
  };
  struct OfQueue {
    Totals allocated;
    std::uint64_t running_jobs = 0;
    // Those in which it has an account.
    std::vector<const Pool*> pools;
  };

  Account& edit(const Pool& pool, const Queue& queue);
  template <typename Number>
  [[nodiscard]] bool has_devices(const nodedb::Dense<Number>& charge) const;

  const nodedb::ResourceSlots& slots_;
  const Queues& tree_;
  ChangeTracker& changes_;
  ById<OfPool> pools_;
  ById<OfQueue> queues_;
};

}  // namespace berth::scheduler
