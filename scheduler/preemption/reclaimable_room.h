#pragma once

#include <functional>
#include <limits>
#include <map>

#include <absl/container/flat_hash_map.h>

#include "scheduler/placement/members.h"
#include "scheduler/state/runs/runs.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// The room that nodes would have if every preemptible run below some rank were gone. It rules out
// most hopeless searches for victims without a look at any run.
//
// A rank's index is built when it is first asked for, and after that follows the tracker.
class ReclaimableRoom {
 public:
  // Only what is stopping already is gone below this.
  static constexpr Rank lowest_rank = std::numeric_limits<Rank>::min();

  class Index {
   public:
    [[nodiscard]] const nodedb::FitIndex& of(const nodedb::NodeGroup& group) const {
      return by_group_.at(&group);
    }

   private:
    friend ReclaimableRoom;

    nodedb::Fleet::Revision revision_ = 0;
    std::uint64_t cursor_ = 0;
    absl::flat_hash_map<const nodedb::NodeGroup*, nodedb::FitIndex> by_group_;
    absl::flat_hash_map<const Node*, nodedb::FitIndex::Handle> entries_;
  };

  ReclaimableRoom(const Capacity& capacity, const Runs& runs, const ChangeTracker& changes,
                  WorkMeter& work)
      : capacity_(capacity), runs_(runs), changes_(changes), work_(work) {}

  // It is true until a node of the pool next changes.
  [[nodiscard]] const Index& below(const Pool& pool, Rank rank);
  [[nodiscard]] Room room_on(const Node& node, Rank rank) const;

  // Shows the nodes that suit the kind and would have room for one, tightest first in each group.
  // It leaves a group when `is_last_of_group` is true.
  void for_each_node(const Pool& pool, Rank rank, const Kind& kind,
                     const std::function<bool(Node&)>& is_last_of_group);
  // False if some of the members would lack places even then.
  [[nodiscard]] bool may_fit(const Pool& pool, Rank rank, const Members& members);

 private:
  void relist(Index& index, Node& node, Rank rank);

  const Capacity& capacity_;
  const Runs& runs_;
  const ChangeTracker& changes_;
  WorkMeter& work_;
  std::map<std::pair<std::uint32_t, Rank>, Index> indexes_;
};

}  // namespace berth::scheduler
