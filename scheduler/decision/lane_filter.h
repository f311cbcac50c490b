#pragma once

#include <array>
#include <optional>

#include "scheduler/backfill/limit_reserver.h"
#include "scheduler/backfill/territory.h"
#include "scheduler/decision/decider.h"

namespace berth::scheduler {

// Rules out lanes by the subtree, for one pass over one pool. It may pass a lane that cannot start,
// which the decider then refuses, but never fails one that can.
class LaneFilter {
 public:
  LaneFilter(const Pool& pool, const Decider::Parts& rules, const ChangeTracker& changes,
             const Lines& lines, WorkMeter& work);

  // At home in the pool, and not kept out by a budget, a guarantee or a cap.
  [[nodiscard]] bool may_belong(const Queue& queue, const LeastNeeds& needs);

  // That, and it has room or may make some.
  [[nodiscard]] bool may_start(const Queue& queue, LeastNeeds needs);

  // Whether such a job lacks a cap or unguaranteed room that it could be given a reservation of.
  [[nodiscard]] bool may_reserve_limit(const Queue& queue, const LeastNeeds& needs,
                                       const LimitReserver& reserver);
  // Whether it might suit a node of the territory that was last set.
  [[nodiscard]] bool may_reserve_nodes(const LeastNeeds& needs) const;
  void set_territory(const Territory& territory);

 private:
  [[nodiscard]] bool has_room(const LeastNeeds& needs, nodedb::Access access);

  const Pool& pool_;
  const Decider::Parts& rules_;
  const ChangeTracker& changes_;
  WorkMeter& work_;
  // The bit of each group that has nodes in the territory, and the largest of those.
  std::vector<std::pair<std::uint64_t, Amounts>> territory_;
  std::uint64_t groups_ = 0;
  // Some lanes know the groups of an earlier fleet.
  bool are_groups_outdated_;
  // By access, needs that last found no room and the pool's room version then. Many queues want
  // much the same, and each look costs the pool's groups.
  std::array<std::optional<std::pair<LeastNeeds, Version>>, 2> refused_;
};

}  // namespace berth::scheduler
