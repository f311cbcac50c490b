#pragma once

#include <string>
#include <vector>

#include "nodedb/feasibility.h"
#include "nodedb/fleet.h"
#include "nodedb/node_set.h"

// Applies the feasibility function to a pool, group by group where that gives the same answer.
// Nothing here changes the fleet.

namespace berth::nodedb {

// Adds the labels that the key's selector, affinity and preferences read.
void append_labels(const SchedulingKey& key, std::vector<std::string>& labels);

// Whether groups do not speak for the job, so that it costs a look at every node.
[[nodiscard]] bool needs_scan(const Fleet& fleet, const Requirements& job);

// The nodes of `pool` that could take the job if they were empty.
[[nodiscard]] NodeSet select(const Fleet& fleet, NodeDb& pool, const Requirements& job);

// The same for some nodes alone.
[[nodiscard]] NodeSet select_among(std::vector<Node*> nodes, const Requirements& job);

// Why no node of a pool suits a job.
struct NearestMiss {
  // One of those that came closest.
  const Node* node = nullptr;
  Misfit misfit{MisfitKind::other_cluster};
  // The most of each resource on the nodes that are only too small.
  Amounts largest;
  // Some nodes are only too small, but `node` is large enough and matches the job's selectors.
  bool is_among_larger = false;
  std::size_t nodes_seen = 0;
};

// The pool must have a node.
[[nodiscard]] NearestMiss find_nearest_miss(const Fleet& fleet, NodeDb& pool,
                                            const Requirements& job);

}  // namespace berth::nodedb
