#pragma once

#include <functional>

#include "nodedb/feasibility.h"
#include "nodedb/fleet.h"
#include "nodedb/node_set.h"

// Applies the feasibility function to a pool without visiting every node.

namespace berth::nodedb {

// Must come before `select` for a key, and may change the fleet's layout.
void distinguish_labels(Fleet& fleet, const SchedulingKey& key);

// The nodes of `pool` that could take the job if they were empty.
[[nodiscard]] NodeSet select(const Fleet& fleet, NodeDb& pool, const Requirements& job);

// Shows why the pool's nodes do not suit the job: a node, its misfit, and how many share it.
using MisfitVisitor = std::function<void(const Node&, const Misfit&, std::size_t)>;
void for_each_misfit(const Fleet& fleet, NodeDb& pool, const Requirements& job,
                     const MisfitVisitor& visit);

}  // namespace berth::nodedb
