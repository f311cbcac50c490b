#pragma once

#include <span>
#include <vector>

#include "server/core/ledger.h"

// Finding the nodes and clusters that a request names.

namespace berth::server {

[[nodiscard]] Status check_place_exists(const Ledger& ledger, const NodeAddress& place);

// Sorted. An empty `cluster` allows all.
[[nodiscard]] std::vector<NodeAddress> select_nodes(std::span<const ExecutorRecord> executors,
                                                    std::string_view cluster,
                                                    std::span<const Expression> selector);

}  // namespace berth::server
