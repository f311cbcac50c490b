#include "nodedb/node_db.h"

#include <utility>

#include "nodedb/room_index.h"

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

const NodeGroup::SizeBounds& NodeGroup::size_bounds() const {
  if (known_size_bounds) return *known_size_bounds;
  SizeBounds& bounds = known_size_bounds.emplace();
  if (!sizes.empty()) bounds.least = sizes.begin()->first;
  for (const auto& [size, count] : sizes) {
    bounds.least.lower_to(size);
    bounds.most.raise_to(size);
  }
  return bounds;
}

bool NodeGroup::is_tainted() const {
  return std::ranges::any_of(nodes.front()->shape->taints, [](const Taint& taint) {
    return taint.effect != TaintEffect::prefer_no_schedule;
  });
}

bool NodeGroup::has_node_for(const Amounts& need) const {
  return size_bounds().most.covers(need) &&
         std::any_of(sizes.rbegin(), sizes.rend(),
                     [&](const auto& size) { return size.first.covers(need); });
}

void NodeDb::add(Node& node, const std::string& signature) {
  const auto [entry, is_new] =
      groups_.try_emplace(signature, groups_made_, *this, *node.cluster, node.allocatable.size());
  NodeGroup& group = entry->second;
  if (is_new) {
    group.signature = signature;
    group.closures = node.closures;
    group.closes_at = node.closes_at;
    ++groups_made_;
  }
  node.group = &group;
  node.place_in_group = static_cast<std::uint32_t>(group.nodes.size());
  group.nodes.push_back(&node);
  if (++group.sizes[node.allocatable] == 1) group.known_size_bounds.reset();
  count(node, 1);
  topology_[node.cluster].add(node, levels_);
  relist(node);
}

void NodeDb::remove(Node& node) {
  if (const FitIndex::Handle entry = unlist(node); entry != FitIndex::none) {
    node.group->open.erase(entry);
  }
  count(node, -1);
  TopologyDomain::remove(node);
  NodeGroup& group = *std::exchange(node.group, nullptr);
  group.nodes.back()->place_in_group = node.place_in_group;
  group.nodes[node.place_in_group] = group.nodes.back();
  group.nodes.pop_back();
  if (--group.sizes[node.allocatable] == 0) {
    group.sizes.erase(node.allocatable);
    group.known_size_bounds.reset();
  }
  if (group.nodes.empty()) empty_groups_.push_back(groups_.extract(group.signature));
}

void NodeDb::rename_groups(const std::function<std::string(const Node&)>& signature_of) {
  for (Groups earlier = std::exchange(groups_, {}); !earlier.empty();) {
    Groups::node_type entry = earlier.extract(earlier.begin());
    entry.key() = entry.mapped().signature = signature_of(*entry.mapped().nodes.front());
    BERTH_CHECK(groups_.insert(std::move(entry)).inserted);
  }
}

void NodeDb::count(const Node& node, int sign) {
  Amounts counted = node.allocatable;
  if (counted[pods_slot] == boundless) counted.set(pods_slot, 0);
  capacity_.add(counted, sign);
  node.group->capacity.add(counted, sign);
  size_ = sign > 0 ? size_ + 1 : size_ - 1;
}

FitIndex::Handle NodeDb::unlist(Node& node) {
  if (node.open_entry == FitIndex::none) return FitIndex::none;
  if (!node.domains.empty() && node.is_idle()) TopologyDomain::count_idle(node, -1);
  count_room(node, -1);
  if (node.group->rooms) node.group->rooms->erase(node);
  if (node.reserved_entry != FitIndex::none) node.group->reserved.erase(node.reserved_entry);
  node.reserved_entry = FitIndex::none;
  return std::exchange(node.open_entry, FitIndex::none);
}

void NodeDb::relist(Node& node, FitIndex::Handle entry) {
  node.free = node.allocatable;
  node.free.subtract(node.foreign);
  node.free.subtract(node.taken);
  if (!node.takes_work()) {
    if (entry != FitIndex::none) node.group->open.erase(entry);
    return;
  }
  count_room(node, 1);
  if (node.group->rooms) node.group->rooms->insert(node);
  const auto list_with = [&](const Amounts& room) {
    if (entry == FitIndex::none) return node.group->open.insert(&node, node.id, room);
    node.group->open.set_room(entry, room);
    return entry;
  };
  node.open_entry = node.withheld.is_zero() && node.shared.empty()
                        ? list_with(node.free)
                        : list_with(node.room(Access::open).for_one_pod());
  if (!node.withheld.is_zero()) {
    node.reserved_entry = node.group->reserved.insert(&node, node.id, node.room().for_one_pod());
  }
  if (!node.domains.empty() && node.is_idle()) TopologyDomain::count_idle(node, 1);
}

}  // namespace berth::nodedb
