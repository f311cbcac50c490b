#pragma once

#include <cstdint>
#include <optional>

#include "nodedb/label_index.h"
#include "scheduler/placement/pool_option.h"

// What the members of a gang prefer, taken together.

namespace berth::scheduler {

// The sum, over the members, of the place of the node's tier. Zero if all like it best.
[[nodiscard]] std::uint64_t dislike_of(const Members& members, const Node& node);
// The same with each member on its own node.
[[nodiscard]] std::uint64_t dislike_of(const Members& members, const Bindings& bindings);

// The option, were each member to insist on the nodes that it likes best.
[[nodiscard]] PoolOption on_best_liked_nodes(const PoolOption& option,
                                             const nodedb::LabelIndex& labels);

}  // namespace berth::scheduler
