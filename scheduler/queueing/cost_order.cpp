#include "scheduler/queueing/cost_order.h"

#include <algorithm>
#include <cmath>

namespace berth::scheduler {
namespace {

// A job that costs as much as its whole pool for this long gets half of the longest delay.
constexpr double middling_cost_seconds = 1000;
// Below 1, which keeps cheap jobs of unlike costs apart.
constexpr double steepness = 0.75;
constexpr double seconds_of_unknown_length = 86'400;

// Its dominant share of its first pool.
double size_of(const Verdict& verdict) {
  for (const PoolVerdict& each : verdict.pools) {
    if (each.options.empty()) continue;
    double share = 0;
    for (const Slot slot : each.pool->shared_slots) {
      if (slot == nodedb::pods_slot) continue;
      share = std::max(share, static_cast<double>(verdict.charge.total[slot]) /
                                  static_cast<double>(each.pool->capacity[slot]));
    }
    return std::min(share, 1.0);
  }
  return 1;
}

}  // namespace

std::uint32_t delay_seconds(const SchedulingConfig& config, const Verdict& verdict,
                            std::uint32_t expected_seconds) {
  if (config.job_order != JobOrder::cheapest_first) return 0;
  const double seconds = expected_seconds == 0 ? seconds_of_unknown_length : expected_seconds;
  // Size counts for less than length, since large jobs are the hardest to find room for anyway.
  const double cost = seconds * std::sqrt(size_of(verdict));
  const double weight = std::pow(cost / middling_cost_seconds, steepness);
  const double longest = std::chrono::duration<double>(config.max_overtaking).count();
  return static_cast<std::uint32_t>(longest * weight / (weight + 1));
}

bool yields_to_cheaper(const SchedulingConfig& config, JobId job, Time now) {
  return config.job_order == JobOrder::cheapest_first &&
         now - job.made_at() < config.max_overtaking / 2;
}

}  // namespace berth::scheduler
