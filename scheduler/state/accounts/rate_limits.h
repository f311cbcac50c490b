#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "scheduler/state/accounts/queues.h"
#include "scheduler/state/by_id.h"

namespace berth::scheduler {

// It may go into debt, so that a gang never waits for tokens that single jobs keep taking.
class TokenBucket {
 public:
  // When the next job may start, unless that is now.
  [[nodiscard]] std::optional<Time> next_start(const RateLimit& limit, Time now) const {
    if (limit.jobs_per_second <= 0) return std::nullopt;
    const double missing = spent(limit, now) + 1 - std::max(limit.burst, 1U);
    if (missing <= 1e-9) return std::nullopt;
    const double seconds = std::min(missing / limit.jobs_per_second, 1e9);
    return now + std::chrono::ceil<Duration>(std::chrono::duration<double>(seconds));
  }

  // A negative count gives tokens back.
  void spend(const RateLimit& limit, std::int64_t jobs, Time now) {
    if (limit.jobs_per_second <= 0) return;
    spent_ = std::max(0.0, spent(limit, now) + static_cast<double>(jobs));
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

// How fast jobs may start, in all and in each queue.
class RateLimits {
 public:
  // The buckets that one queue's jobs draw on.
  using Snapshot = std::pair<TokenBucket, TokenBucket>;

  explicit RateLimits(const SchedulingConfig& config) : config_(config) {}

  [[nodiscard]] bool are_set() const {
    return config_.rate_limit.jobs_per_second > 0 ||
           config_.rate_limit_per_queue.jobs_per_second > 0;
  }

  [[nodiscard]] std::optional<Time> next_start(const Queue& queue, Time now) const {
    return std::max(overall_.next_start(config_.rate_limit, now),
                    by_queue_[queue.id].next_start(config_.rate_limit_per_queue, now));
  }

  // A negative count gives tokens back.
  void spend(const Queue& queue, std::int64_t jobs, Time now) {
    overall_.spend(config_.rate_limit, jobs, now);
    by_queue_[queue.id].spend(config_.rate_limit_per_queue, jobs, now);
  }

  [[nodiscard]] Snapshot snapshot(const Queue& queue) const {
    return {overall_, by_queue_[queue.id]};
  }
  void restore(const Queue& queue, const Snapshot& snapshot) {
    overall_ = snapshot.first;
    by_queue_[queue.id] = snapshot.second;
  }

 private:
  const SchedulingConfig& config_;
  TokenBucket overall_;
  ById<TokenBucket> by_queue_;
};

}  // namespace berth::scheduler
