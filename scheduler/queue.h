#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <deque>
#include <optional>

#include "jobdb/job.h"
#include "model/queue.h"
#include "model/scheduling_config.h"
#include "nodedb/amounts.h"
#include "scheduler/lane_tree.h"

namespace berth::scheduler {

using nodedb::Amounts;
using nodedb::Slot;
using nodedb::Totals;

// A token bucket. It may go into debt, so that a gang never waits for tokens that single jobs keep
// taking.
class StartAllowance {
 public:
  // When the next job may start, unless that is now.
  [[nodiscard]] std::optional<Time> next_start(const RateLimit& limit, Time now) const {
    if (limit.jobs_per_second <= 0) return std::nullopt;
    const double missing = spent(limit, now) + 1 - std::max(limit.burst, 1U);
    if (missing <= 1e-9) return std::nullopt;
    const double seconds = std::min(missing / limit.jobs_per_second, 1e9);
    return now + std::chrono::ceil<Duration>(std::chrono::duration<double>(seconds));
  }

  void spend(const RateLimit& limit, std::uint32_t jobs, Time now) {
    if (limit.jobs_per_second <= 0) return;
    spent_ = spent(limit, now) + jobs;
    spent_at_ = now;
  }

 private:
  [[nodiscard]] double spent(const RateLimit& limit, Time now) const {
    const std::chrono::duration<double> elapsed = now - spent_at_;
    return std::max(0.0, spent_ - elapsed.count() * limit.jobs_per_second);
  }

  double spent_ = 0;
  Time spent_at_;
};

struct Queue {
  // Its roster's id in the job database.
  std::uint32_t id = 0;
  QueueSpec spec;
  // False once it is deleted, and for a queue that only restored jobs name.
  bool exists = false;
  // Over all pools.
  Totals allocated;
  std::uint64_t running_jobs = 0;
  StartAllowance starts;

  // Jobs that are about to join a lane.
  std::deque<jobdb::Ticket> arrivals;
  // Those that have jobs.
  LaneTree lanes;

  [[nodiscard]] double weight() const { return 1 / spec.priority_factor; }
  [[nodiscard]] bool has_caps() const {
    return !spec.amount_caps.empty() || !spec.fraction_caps.empty() || !spec.caps_by_class.empty();
  }
};

struct JobClass {
  std::uint32_t index = 0;
  std::string name;
  PriorityClass rules;
};

}  // namespace berth::scheduler
