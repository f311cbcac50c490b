#pragma once

#include <span>
#include <vector>

#include "scheduler/placement/packing.h"

namespace berth::scheduler {

using NodeRooms = std::vector<NodeRoom*>;

// Those of some nodes that are in one domain.
struct DomainRoom {
  const nodedb::TopologyDomain* domain = nullptr;
  NodeRooms nodes;
  // In whole segments, on a level that holds segments. Too many for members that differ.
  std::int64_t places = 0;
};

// How many members the node could hold. Too many for members that differ.
[[nodiscard]] std::int64_t places_on(const Members& members, const NodeRoom& node);

// Domains come in the order of their first nodes, and nodes keep theirs.
[[nodiscard]] std::vector<DomainRoom> split_by_domain(const Members& members,
                                                      std::span<NodeRoom* const> nodes,
                                                      std::size_t level, WorkMeter& work);

[[nodiscard]] NodeRooms nodes_of(std::span<const DomainRoom> domains);

// Whether `a` comes before `b` on a walk that finishes each domain before it enters the next.
[[nodiscard]] bool is_earlier_in_topology(const Node& a, const Node& b);

}  // namespace berth::scheduler
