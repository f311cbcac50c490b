#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/growth/survey.h"

namespace berth::scheduler {

// Keeps the requests for nodes in step with the waiting jobs.
class Growth {
 public:
  explicit Growth(const GrowthParts& parts)
      : parts_(parts), requests_(parts.capacity, parts.work) {}

  // Call it after each round while there are templates. At rest, rounds have no work left.
  void follow_round(bool is_at_rest);
  [[nodiscard]] std::optional<Time> next_wakeup() const;

  void fail(std::string_view cluster, std::string_view name, std::string reason);
  void take_over_from(const Growth& earlier, const Counterparts& same) {
    requests_.take_over_from(earlier.requests_, same);
  }
  // It is told again after the next survey.
  void resend_to(const std::string& cluster);
  [[nodiscard]] std::vector<NodeDemand> take_demands() { return std::exchange(demands_, {}); }

  [[nodiscard]] const NodeRequests& requests() const { return requests_; }
  // Null unless the last survey came to the lane.
  [[nodiscard]] const LaneGrowth* of(const Lane& lane) const {
    const auto found = by_lane_.find(lane.serial);
    return found == by_lane_.end() ? nullptr : &found->second;
  }

 private:
  const GrowthParts parts_;
  NodeRequests requests_;
  GrowthByLane by_lane_;
  std::vector<NodeDemand> demands_;
  Time surveyed_at_;
  // Something may have changed since the last survey.
  std::optional<Time> stale_since_;
};

}  // namespace berth::scheduler
