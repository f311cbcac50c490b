#include "nodedb/node_db.h"

#include <utility>

namespace berth::nodedb {

namespace {

void count_room(const Node& node, int sign) {
  if (!node.free.has_debts()) return node.group->free.add(node.free, sign);
  Amounts room = node.free.without_debts();
  node.group->free.add(room, sign);
  room.subtract(node.free);
  node.group->debts.add(room, sign);
}

}  // namespace

void NodeDb::add(Node& node, const std::string& signature) {
  const auto [entry, is_new] =
      groups_.try_emplace(signature, groups_made_, *this, *node.cluster, node.allocatable.size());
  NodeGroup& group = entry->second;
  if (is_new) {
    group.signature = signature;
    ++groups_made_;
  }
  node.group = &group;
  node.place_in_group = static_cast<std::uint32_t>(group.nodes.size());
  group.nodes.push_back(&node);
  ++group.sizes[node.allocatable];
  count(node, 1);
  relist(node);
}

void NodeDb::remove(Node& node) {
  unlist(node);
  count(node, -1);
  NodeGroup& group = *std::exchange(node.group, nullptr);
  group.nodes.back()->place_in_group = node.place_in_group;
  group.nodes[node.place_in_group] = group.nodes.back();
  group.nodes.pop_back();
  if (--group.sizes[node.allocatable] == 0) group.sizes.erase(node.allocatable);
  if (group.nodes.empty()) groups_.erase(groups_.find(group.signature));
}

void NodeDb::count(const Node& node, int sign) {
  Amounts counted = node.allocatable;
  if (counted[pods_slot] == boundless) counted.set(pods_slot, 0);
  capacity_.add(counted, sign);
  size_ = sign > 0 ? size_ + 1 : size_ - 1;
}

void NodeDb::unlist(Node& node) {
  if (node.open_entry == FitIndex::none) return;
  count_room(node, -1);
  node.group->open.erase(node.open_entry);
  if (node.reserved_entry != FitIndex::none) node.group->reserved.erase(node.reserved_entry);
  node.open_entry = node.reserved_entry = FitIndex::none;
}

void NodeDb::relist(Node& node) {
  node.free = node.allocatable;
  node.free.subtract(node.foreign);
  node.free.subtract(node.taken);
  if (!node.takes_work()) return;
  count_room(node, 1);
  if (node.withheld.is_zero()) {
    node.open_entry = node.group->open.insert(&node, node.id, node.free);
    return;
  }
  node.open_entry = node.group->open.insert(&node, node.id, node.room(Access::open));
  node.reserved_entry = node.group->reserved.insert(&node, node.id, node.free);
}

}  // namespace berth::nodedb
