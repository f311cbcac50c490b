#pragma once

#include <algorithm>
#include <vector>

#include "nodedb/node.h"

namespace berth::nodedb {

// The nodes of one pool that suit a job, with work and memory that follow the number of groups.
// It holds pointers, so it lasts only until the fleet's layout changes.
struct NodeSet {
  // Each list is sorted by id. A group may also hold nodes that are too small for the job.
  std::vector<NodeGroup*> groups;
  // Nodes that differ from their group because the job names them.
  std::vector<Node*> included;
  std::vector<Node*> excluded;

  [[nodiscard]] bool empty() const { return groups.empty() && included.empty(); }

  [[nodiscard]] bool contains(const Node& node) const {
    if (node.group == nullptr) return false;
    return lists(groups, *node.group) ? !lists(excluded, node) : lists(included, node);
  }

  [[nodiscard]] bool excludes(const Node& node) const { return lists(excluded, node); }

  // The node that `need` fits most tightly, among clusters that `accepts`. With Access::reserved
  // it looks only at nodes that withhold room.
  template <typename ClusterFilter>
  [[nodiscard]] Node* best_fit(const Amounts& need, Access access,
                               const ClusterFilter& accepts) const {
    Node* best = nullptr;
    const auto consider = [&](Node* node) {
      if (node != nullptr && (best == nullptr || fits_better(*node, *best))) best = node;
    };
    for (const NodeGroup* group : groups) {
      Node* node = group->index(access).find(need, [&](const Node& n) { return !excludes(n); });
      if (node != nullptr && accepts(*group->cluster)) consider(node);
    }
    for (Node* node : included) {
      if (has_room(*node, need, access) && accepts(*node->cluster)) consider(node);
    }
    return best;
  }

  // Visits every node until `stop_at` is true.
  template <typename Predicate>
  bool any_of(const Predicate& stop_at) const {
    for (const NodeGroup* group : groups) {
      for (Node* node : group->nodes) {
        if (!excludes(*node) && stop_at(*node)) return true;
      }
    }
    return std::ranges::any_of(included, [&](Node* node) { return stop_at(*node); });
  }

  [[nodiscard]] static bool has_room(const Node& node, const Amounts& need, Access access) {
    const FitIndex::Handle entry = access == Access::open ? node.open_entry : node.reserved_entry;
    return entry != FitIndex::none && node.room(access).covers(need);
  }

  [[nodiscard]] static bool fits_better(const Node& a, const Node& b) {
    return is_tighter(a.free, b.free) || (!is_tighter(b.free, a.free) && a.id < b.id);
  }

 private:
  template <typename Item>
  static bool lists(const std::vector<Item*>& items, const Item& item) {
    const auto found = std::ranges::lower_bound(items, item.id, {}, &Item::id);
    return found != items.end() && *found == &item;
  }
};

}  // namespace berth::nodedb
