#pragma once

#include <cstdint>
#include <deque>
#include <string_view>

#include "jobdb/job_db.h"
#include "model/queue.h"
#include "scheduler/state/change_tracker.h"

namespace berth::scheduler {

struct Queue {
  // Its roster's id in the job database.
  std::uint32_t id = 0;
  QueueSpec spec;
  // False once it is deleted, and for a queue that only restored jobs name.
  bool exists = false;

  [[nodiscard]] double weight() const { return 1 / spec.priority_factor; }
  [[nodiscard]] bool has_caps() const {
    return !spec.amount_caps.empty() || !spec.fraction_caps.empty() || !spec.caps_by_class.empty();
  }
};

// The queues' definitions. They keep their addresses.
class Queues {
 public:
  Queues(jobdb::JobDb& jobs, ChangeTracker& changes) : jobs_(jobs), changes_(changes) {}

  void put(QueueSpec spec);
  // Refuses while the queue has live jobs. A missing queue is no error.
  [[nodiscard]] Status remove(std::string_view name);
  // Knows a restored job's queue from now on, whether or not that exists.
  void adopt(const Job& job) {
    if (jobs_.queue_id(job) == queues_.size()) entry(jobs_.job_set(job)->queue);
  }

  // Null unless it exists.
  [[nodiscard]] const Queue* find(std::string_view name) const;
  [[nodiscard]] const Queue& of(const Job& job) const { return queues_[jobs_.queue_id(job)]; }
  [[nodiscard]] const std::deque<Queue>& all() const { return queues_; }
  [[nodiscard]] std::uint64_t live_jobs(const Queue& queue) const {
    return jobs_.find_roster(queue.spec.name)->jobs;
  }

 private:
  Queue& entry(std::string_view name);

  jobdb::JobDb& jobs_;
  ChangeTracker& changes_;
  std::deque<Queue> queues_;
};

}  // namespace berth::scheduler
