#pragma once

#include <span>

#include "scheduler/placement/bin_packing.h"

// Puts the members of a gang on nodes. Nothing here changes a node.

namespace berth::scheduler {

// A node with the room that it is supposed to have.
struct NodeRoom {
  Node* node = nullptr;
  Room room;
  std::uint32_t domain = 0;
};

struct Packing {
  Answer answer = Answer::no;
  Bindings bindings;

  explicit operator bool() const { return answer == Answer::yes; }
};

// Says whether the bound members fit their nodes together, and gives the parts their GPUs. Amounts
// are taken on trust if the members are plain.
[[nodiscard]] bool house_all(const Members& members, std::span<NodeRoom* const> nodes,
                             Bindings& bindings, WorkMeter& work);

// Greedy ways that fill the nodes in the order given. Exact for members that are alike.
[[nodiscard]] Packing pack_greedily(const Members& members, std::span<NodeRoom* const> nodes,
                                    WorkMeter& work);

// By kinds of member and types of node, so the answer does not depend on the order of the nodes.
[[nodiscard]] Packing pack_by_search(const Members& members, std::span<NodeRoom* const> nodes,
                                     Work allowance, WorkMeter& work);

}  // namespace berth::scheduler
