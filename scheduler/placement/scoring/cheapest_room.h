#pragma once

#include <optional>

#include "nodedb/node_set.h"
#include "scheduler/placement/node_filter.h"
#include "scheduler/placement/scoring/gpu_prices.h"

namespace berth::scheduler {

// What one pod asks of a search.
struct RoomQuery {
  const nodedb::NodeSet& nodes;
  const Need& need;
  nodedb::Access access;
  const NodeFilter& filter;

  // For a node of one of its groups.
  [[nodiscard]] bool skips(const Node& node) const {
    return nodes.excludes(node) || !filter.reaches(node, access);
  }
};

// The cheapest of a few rooms on nodes with GPUs, and the tightest of those that cost the same.
// Nothing only if none has room.
//
// It prices the tightest node of each group. In the most promising groups it also prices both ends
// of each shelf that could take the pod, since a light pod does most good where CPUs are short, and
// a heavy one least harm where they are plenty. So its work does not grow with the nodes.
[[nodiscard]] std::optional<Binding> find_cheapest_room(const RoomQuery& query,
                                                        const GpuPrices& prices, WorkMeter& work);

}  // namespace berth::scheduler
