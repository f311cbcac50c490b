#pragma once

#include "scheduler/state/capacity/capacity.h"
#include "scheduler/state/reservations/reservations.h"

namespace berth::scheduler {

// Which of the nodes that suit a job are open to one search.
struct NodeFilter {
  const Capacity& capacity;
  const Totals& request;
  // When the job must have ended, which must be before a node's maintenance.
  Time ends_by;
  // The reservations whose room it may use. It takes that room first, which leaves the open room
  // to those who may not.
  ReservationSet passes;
  // Of its cluster. Nothing for any but `closed`.
  std::optional<Availability> wanted;
  bool shuns_gpus = false;
  // For a job that is not to start now. Maintenance that is over by then does not count.
  std::optional<Time> starts_at;

  [[nodiscard]] bool accepts(const nodedb::NodeGroup& group) const {
    const bool closes =
        starts_at ? group.closures.any_between(*starts_at, ends_by) : group.closes_at < ends_by;
    if (closes || (shuns_gpus && group.capacity[nodedb::gpu_slot] > 0)) return false;
    const Availability availability = capacity.availability(*group.cluster, request);
    return wanted ? availability == *wanted : availability != Availability::closed;
  }
  [[nodiscard]] bool accepts(const Node& node) const {
    return (node.takes_work() || (starts_at && node.returns_after_maintenance())) &&
           accepts(*node.group);
  }
  [[nodiscard]] bool reaches(const Node& node, nodedb::Access access) const {
    return access == nodedb::Access::open || passes.includes({node.reserved_by});
  }
  [[nodiscard]] Room room_on(const Node& node) const {
    return node.room(reaches(node, nodedb::Access::reserved) ? nodedb::Access::reserved
                                                             : nodedb::Access::open);
  }
};

}  // namespace berth::scheduler
