#pragma once

#include <algorithm>
#include <vector>

#include "nodedb/node.h"

namespace berth::nodedb {

// The nodes of one pool that suit a job, with work and memory that follow the number of groups.
// It is true of one revision of the fleet, and its pointers last until `Fleet::collect_garbage`.
struct NodeSet {
  // Each list is sorted by id. A group may also hold nodes that are too small for the job.
  std::vector<NodeGroup*> groups;
  // Nodes that differ from the rest of their group.
  std::vector<Node*> included;
  std::vector<Node*> excluded;

  bool operator==(const NodeSet&) const = default;

  [[nodiscard]] bool empty() const { return groups.empty() && included.empty(); }
  [[nodiscard]] std::size_t size() const {
    std::size_t count = included.size();
    for (const NodeGroup* group : groups) count += group->nodes.size();
    return count - excluded.size();
  }
  // The length of its lists.
  [[nodiscard]] std::size_t entries() const {
    return groups.size() + included.size() + excluded.size();
  }

  [[nodiscard]] bool contains(const Node& node) const {
    if (node.group == nullptr) return false;
    return lists(groups, *node.group) ? !lists(excluded, node) : lists(included, node);
  }

  [[nodiscard]] bool excludes(const Node& node) const { return lists(excluded, node); }
  [[nodiscard]] bool names(const Node& node) const {
    return lists(excluded, node) || lists(included, node);
  }

  // Shows the nodes that are worth scoring for `need`: the tightest of each group that has room,
  // and each included node that has. With Access::reserved, only nodes that withhold room count.
  template <typename Visitor>
  void offer_candidates(const Need& need, Access access, const Visitor& visit) const {
    for (const NodeGroup* group : groups) {
      Node* node = group->find_room(need, access, [&](const Node& n) { return !excludes(n); });
      if (node != nullptr) visit(*node);
    }
    for (Node* node : included) {
      if (node->has_room(need, access)) visit(*node);
    }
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

 private:
  template <typename Item>
  static bool lists(const std::vector<Item*>& items, const Item& item) {
    const auto found = std::ranges::lower_bound(items, item.id, {}, &Item::id);
    return found != items.end() && *found == &item;
  }
};

}  // namespace berth::nodedb
