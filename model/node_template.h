#pragma once

#include <cstdint>

#include "model/node.h"

// The server and the executor must count a template's nodes alike, so both ask here.

namespace berth {

constexpr std::size_t most_node_templates = 100;
constexpr std::uint32_t most_nodes_per_template = 10'000;

[[nodiscard]] bool belongs_to(const NodeShape& node, const NodeTemplate& kind);

// A new node is ready some time before its devices appear and its startup taints go.
[[nodiscard]] bool is_up(const NodeShape& node, const NodeCondition& condition,
                         const NodeTemplate& kind);

}  // namespace berth
