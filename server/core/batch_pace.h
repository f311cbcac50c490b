#pragma once

#include <algorithm>
#include <cstddef>

#include "model/time.h"

namespace berth::server {

// How many jobs the next batch may change, learnt from how long the last ones took. A batch that
// outlasts the lease is lost with its term, and without this the next term would cut it again. And
// a job waits through three commits for its lease, so they are kept brisk where Postgres allows.
class BatchPace {
 public:
  explicit BatchPace(Duration lease) : lease_(lease) {}

  [[nodiscard]] std::size_t limit() const { return std::min(limit_, brisk_limit_); }

  // A gang or one request cannot be split, so a slow Postgres gets longer for a batch that is over
  // the limit. No other server can take over meanwhile, since the commit locks the leader's row.
  [[nodiscard]] Duration grace_for(std::size_t jobs) const {
    if (!is_slow_) return Duration(0);
    return std::min<Duration>(aim() * 2 * static_cast<Duration::rep>(jobs / limit_), longest_grace);
  }

  // From a cut until its replies are out. `overhead` is the part that did not depend on its size:
  // on a distant or slow Postgres, a small batch is hardly quicker than a large one.
  void learn_cycle(std::size_t jobs, Duration took, Duration overhead) {
    // Hiccups pass, so a rise is believed slowly.
    overhead_ = std::min(overhead, overhead_ * 5 / 4 + Duration(1));
    if (jobs < brisk_limit_ / 2) return;
    const Duration brisk = std::max(brisk_cycle, 3 * overhead_);
    const std::size_t eighths = took > 2 * brisk      ? 5
                                : took > brisk        ? 7
                                : jobs < brisk_limit_ ? 8
                                                      : 9;
    brisk_limit_ = std::clamp(brisk_limit_ * eighths / 8, fewest_when_brisk, most);
  }

  void learn(std::size_t jobs, Duration took, bool is_stored) {
    if (took > aim()) {
      is_slow_ = true;
      // Its size was not the cause.
      if (jobs <= fewest && is_stored) return;
      // Of one that was lost, it is not known how much longer it would have taken.
      const double in_time = static_cast<double>(std::min(jobs, limit_ * 8)) *
                             (is_stored ? 1 : 0.25) * static_cast<double>(aim().count()) /
                             static_cast<double>(took.count());
      const std::size_t at_most = is_stored ? limit_ : limit_ / 2;
      limit_ = std::max(std::min(static_cast<std::size_t>(in_time), at_most), fewest);
    } else if (is_stored && jobs >= brisk_limit_ && limit_ > brisk_limit_ && took <= brisk_cycle) {
      is_slow_ = false;
      limit_ = std::min(std::max(limit_, 2 * jobs), most);
    } else if (is_stored && jobs >= limit_ / 2) {
      const std::size_t quarters = took <= aim() / 8 ? 16 : took <= aim() / 2 ? 8 : 5;
      limit_ = std::min(limit_ * quarters / 4, most);
      is_slow_ = is_slow_ && limit_ < most;
    }
  }

 private:
  static constexpr std::size_t fewest = 10;
  static constexpr std::size_t most = 20'000;
  static constexpr Duration longest_grace = std::chrono::minutes(10);

  static constexpr std::size_t fewest_when_brisk = 200;
  static constexpr Duration brisk_cycle{55};

  // Commands are refused while a commit has taken a third of the lease.
  [[nodiscard]] Duration aim() const { return lease_ / 5; }

  Duration lease_;
  std::size_t limit_ = 1000;
  std::size_t brisk_limit_ = 1000;
  Duration overhead_{0};
  bool is_slow_ = false;
};

}  // namespace berth::server
