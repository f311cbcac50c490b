#pragma once

#include <span>
#include <vector>

#include "server/core/ledger.h"

// Finding the nodes and clusters that a request names.

namespace berth::server {

[[nodiscard]] Status check_place_exists(const Ledger& ledger, const NodeAddress& place);

// Without a reason, a cordon that is there already stays as it is.
[[nodiscard]] std::shared_ptr<const Cordon> make_cordon(const Ledger& ledger,
                                                        const NodeAddress& place,
                                                        const Request& why);
// A selector may be for nodes that have yet to join, but an unknown name is a slip.
[[nodiscard]] Status check_scope_exists(const Ledger& ledger, const v1::Scope& scope);

// Sorted. An empty `cluster` allows all.
[[nodiscard]] std::vector<NodeAddress> select_nodes(std::span<const ExecutorRecord> executors,
                                                    std::string_view cluster,
                                                    std::span<const Expression> selector);

}  // namespace berth::server
