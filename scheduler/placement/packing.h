#pragma once

#include <span>

#include "scheduler/placement/bin_packing.h"

// Puts the members of a gang on nodes. Nothing here changes a node.

namespace berth::scheduler {

// A node with the room that it is supposed to have.
struct NodeRoom {
  Node* node = nullptr;
  Amounts room;
  std::uint32_t domain = 0;
};

struct Packing {
  Answer answer = Answer::no;
  Bindings bindings;

  explicit operator bool() const { return answer == Answer::yes; }
};

// Greedy ways that fill the nodes in the order given. Exact for members that are alike.
[[nodiscard]] Packing pack_greedily(const Members& members, std::span<NodeRoom* const> nodes,
                                    WorkMeter& work);

// By kinds of member and types of node, so the answer does not depend on the order of the nodes.
[[nodiscard]] Packing pack_by_search(const Members& members, std::span<NodeRoom* const> nodes,
                                     Work allowance, WorkMeter& work);

}  // namespace berth::scheduler
