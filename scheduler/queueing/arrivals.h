#pragma once

#include <deque>
#include <optional>
#include <utility>

#include <absl/container/btree_set.h>

#include "scheduler/state/accounts/queues.h"
#include "scheduler/state/by_id.h"

namespace berth::scheduler {

// The queued jobs that are on their way to a lane, at once or after a wait. Entries of jobs that
// have moved on are skipped.
class Arrivals {
 public:
  using Parked = absl::btree_set<std::pair<Time, JobId>>;

  explicit Arrivals(jobdb::JobDb& jobs) : jobs_(jobs) {}

  void add(const Job& job) {
    const std::uint32_t queue = jobs_.queue_id(job);
    if (by_queue_[queue].empty()) turns_.push_back(queue);
    by_queue_[queue].push_back(job.ticket());
  }

  // For the end of a back-off, or of a gang's patience.
  void park(const Job& job, Time until) { parked_.emplace(until, job.id); }

  void wake_parked(Time now) {
    for (; !parked_.empty() && parked_.begin()->first <= now; parked_.erase(parked_.begin())) {
      if (const Job* job = jobs_.find(parked_.begin()->second)) add(*job);
    }
  }

  // Gives `take` the jobs of the queue whose turn it is, for as long as it returns true. There must
  // be an arrival, and `take` must add none.
  template <typename Take>
  void take_turn(const Take& take) {
    const std::uint32_t queue = turns_.front();
    turns_.pop_front();
    std::deque<jobdb::Ticket>& tickets = by_queue_[queue];
    for (bool goes_on = true; goes_on && !tickets.empty(); tickets.pop_front()) {
      goes_on = take(jobs_.find(tickets.front()));
    }
    if (!tickets.empty()) turns_.push_back(queue);
  }

  [[nodiscard]] bool are_waiting() const { return !turns_.empty(); }
  [[nodiscard]] std::size_t count(const Queue& queue) const { return by_queue_[queue.id].size(); }
  [[nodiscard]] const Parked& parked() const { return parked_; }
  [[nodiscard]] std::optional<Time> next_wakeup() const {
    if (are_waiting()) return Time{};
    return parked_.empty() ? std::nullopt : std::optional(parked_.begin()->first);
  }

 private:
  jobdb::JobDb& jobs_;
  ById<std::deque<jobdb::Ticket>> by_queue_;
  // The ids of the queues that have arrivals.
  std::deque<std::uint32_t> turns_;
  Parked parked_;
};

}  // namespace berth::scheduler
