#pragma once

#include <compare>
#include <cstdint>
#include <utility>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "nodedb/node.h"

namespace berth::nodedb {

// What a score needs to know of a node's room, so that it need not visit the node.
struct RoomSummary {
  Amount cpus = 0;
  Amount memory = 0;
  // The whole ones and what is left of the shared ones, together.
  Amount gpus = 0;
  std::uint32_t whole_gpus = 0;
  std::uint32_t id = 0;
  Node* node = nullptr;

  [[nodiscard]] static RoomSummary of(Node& node, const Room& room);

  friend bool operator<(const RoomSummary& a, const RoomSummary& b) {
    return std::tie(a.cpus, a.memory, a.id) < std::tie(b.cpus, b.memory, b.id);
  }
};

// The nodes of a group that take work, on shelves by the GPUs that they have open. Its order
// follows from the nodes alone, so a trial that is undone leaves no trace.
class RoomIndex {
 public:
  // Never empty. From the fewest CPUs to the most.
  using Shelf = absl::btree_set<RoomSummary>;

  // It is made when first asked for, so groups that no score looks into do not pay for it.
  [[nodiscard]] static const RoomIndex& of(const NodeGroup& group);

  // The node's room must be the same for both.
  void insert(Node& node);
  void erase(Node& node);

  // Every node is on one of these.
  [[nodiscard]] const auto& by_whole_gpus() const { return by_whole_gpus_; }
  // And on one of these for each amount that is left of a shared GPU, by that GPU's tenant.
  [[nodiscard]] const auto& by_leftover() const { return by_leftover_; }

 private:
  template <typename Change>
  void change_shelves_of(Node& node, const Change& change);

  absl::btree_map<std::uint32_t, Shelf> by_whole_gpus_;
  absl::btree_map<std::pair<Tenant, Amount>, Shelf> by_leftover_;
};

}  // namespace berth::nodedb
