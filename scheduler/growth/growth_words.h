#pragma once

#include <optional>
#include <string>

#include "scheduler/growth/growth.h"

namespace berth::scheduler {

// Says whether nodes are added for a job, and why not.
class GrowthWords {
 public:
  GrowthWords(const Capacity& capacity, const Caps& caps, const Budgets& budgets,
              const Growth& growth)
      : capacity_(capacity), caps_(caps), budgets_(budgets), growth_(growth) {}

  // Adds that to what is said of the nodes that exist. The lane's verdict must be current.
  void amend(const Lane& lane, const Position& position, Explanation& explanation) const;
  // For a dry run's job that would not start. Empty if the words about existing nodes will do.
  [[nodiscard]] std::string word_supposed(const Lane& lane) const;

 private:
  // Nothing if nodes could be asked for in that pool. `surveyed` is null unless the last survey
  // left the job unserved.
  [[nodiscard]] std::optional<PoolWait> find_obstacle(const Lane& lane, const PoolVerdict& here,
                                                      const LaneGrowth* surveyed) const;
  // Empty if it could be asked for more.
  [[nodiscard]] std::string word_closure(const Lane& lane, const Template& source,
                                         bool is_known_full) const;
  // The first that nothing stands in the way of.
  [[nodiscard]] std::optional<GrowthChoice> find_choice(const Lane& lane) const;

  const Capacity& capacity_;
  const Caps& caps_;
  const Budgets& budgets_;
  const Growth& growth_;
};

}  // namespace berth::scheduler
