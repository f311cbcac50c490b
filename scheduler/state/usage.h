#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/state/by_id.h"
#include "scheduler/state/job_classes.h"
#include "scheduler/state/queues.h"

namespace berth::scheduler {

// One queue's part in one pool.
struct Account {
  struct OfClass {
    const JobClass* job_class = nullptr;
    Totals allocated;
    Totals queued;
  };

  // Null until something is counted.
  const Queue* queue = nullptr;
  Totals allocated;
  Totals queued;
  // By the class's index.
  std::vector<OfClass> by_class;
  // What short runs that have ended still count for.
  Totals penalty;
  std::uint64_t running_jobs = 0;
};

// What each queue holds and wants. Runs and demand write it, and only sharing/ reads its amounts.
class Usage {
 public:
  explicit Usage(ChangeTracker& changes) : changes_(changes) {}

  // A negative count takes back.
  void count_allocated(const Pool& pool, const Queue& queue, const JobClass& job_class,
                       const Amounts& charge, int sign);
  void count_queued(const Pool& pool, const Queue& queue, const Charge& charge, std::int64_t units);
  void count_running(const Pool& pool, const Queue& queue, int sign);
  void count_penalty(const Pool& pool, const Queue& queue, const Amounts& charge, int sign);

  [[nodiscard]] const Account& account(const Pool& pool, const Queue& queue) const {
    return pools_[pool.id].accounts[queue.id];
  }
  [[nodiscard]] const ById<Account>& accounts(const Pool& pool) const {
    return pools_[pool.id].accounts;
  }
  [[nodiscard]] const Totals& allocated(const Pool& pool) const {
    return pools_[pool.id].allocated;
  }
  // Both are over all pools.
  [[nodiscard]] const Totals& allocated(const Queue& queue) const {
    return queues_[queue.id].allocated;
  }
  [[nodiscard]] std::uint64_t running_jobs(const Queue& queue) const {
    return queues_[queue.id].running_jobs;
  }

 private:
  struct OfPool {
    ById<Account> accounts;
    Totals allocated;
  };
  struct OfQueue {
    Totals allocated;
    std::uint64_t running_jobs = 0;
  };

  Account& edit(const Pool& pool, const Queue& queue);

  ChangeTracker& changes_;
  ById<OfPool> pools_;
  ById<OfQueue> queues_;
};

}  // namespace berth::scheduler
