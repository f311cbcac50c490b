#pragma once

#include <vector>

#include "scheduler/placement/members.h"
#include "scheduler/state/reservations/reservations.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// Whether some node might suit both.
[[nodiscard]] bool share_nodes(const Members& a, const Members& b, WorkMeter& work);

// The nodes that a reservation may have: those that suit no job with an older one in its pool. So
// among jobs for the same nodes there is one reservation, as in EASY backfilling, and jobs for
// other nodes do not wait for it.
//
// A deferred reservation keeps only its own nodes from the others, and only from its horizon on.
// But among jobs that wait for the same nodes' maintenance there is again one.
class Territory {
 public:
  // They must outlive it.
  void leave_to(const Members& older) { older_.push_back(&older); }
  void make_way_for(const Reservation& deferred, const Members* members) {
    deferred_.emplace_back(&deferred, members);
  }

  [[nodiscard]] bool is_everything() const { return older_.empty(); }
  // For a job that would be there until `ends`.
  [[nodiscard]] bool allows(const Node& node, Time ends, bool follows_maintenance) const;
  // The next two do not count deferred reservations.
  // Whether it has a node that might suit them.
  [[nodiscard]] bool has_node_for(const Members& members, WorkMeter& work) const;
  // No less than the most of each resource on those of the group's nodes that it contains. Nothing
  // only if it contains none.
  [[nodiscard]] std::optional<Amounts> largest_in(const nodedb::NodeGroup& group) const;

 private:
  [[nodiscard]] bool contains(const Node& node) const;
  // A short list that has all of the group's nodes that it contains: those that an older job
  // avoids, which could use all the others. Null if there is none.
  [[nodiscard]] const std::vector<Node*>* find_avoided_in(const nodedb::NodeGroup& group) const;

  std::vector<const Members*> older_;
  // With null members, it keeps nobody from waiting for the same maintenance.
  std::vector<std::pair<const Reservation*, const Members*>> deferred_;
};

}  // namespace berth::scheduler
