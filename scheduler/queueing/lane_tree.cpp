#include "scheduler/queueing/lane_tree.h"

#include <algorithm>

namespace berth::scheduler {

void LeastNeeds::include(const LeastNeeds& other) {
  for (std::size_t slot = 0; slot < amounts.size(); ++slot) {
    amounts[slot] = std::min(amounts[slot], other.amounts[slot]);
  }
  groups |= other.groups;
  shortest_seconds = std::min(shortest_seconds, other.shortest_seconds);
  top_priority = std::max(top_priority, other.top_priority);
  preemptible |= other.preemptible;
  may_grow |= other.may_grow;
}

Amounts LeastNeeds::need() const {
  Amounts need;
  need.set(nodedb::pods_slot, nodedb::one_pod);
  for (std::size_t slot = 0; slot < amounts.size(); ++slot) need.set(slot, amounts[slot]);
  return need;
}

std::uint64_t bit_of(const nodedb::NodeGroup& group) {
  return std::uint64_t{1} << (group.id + 11 * group.pool->id()) % 64;
}

LaneTree::Handle LaneTree::insert(const Position& first, Lane* lane, const LeastNeeds& needs) {
  const Handle added = allocate({first, lane, needs});
  link(added);
  return added;
}

const ListedLane* LaneTree::next_below(Handle at, const Position* after,
                                       const Filter& filter) const {
  for (; at != none; at = entries_[at].right) {
    const Entry& entry = entries_[at];
    if (after != nullptr && entry.item.first <= *after) continue;
    if (filter && !filter(entry.item.with_those_below)) break;
    if (const ListedLane* found = next_below(entry.left, after, filter)) return found;
    const bool is_alone = entry.left == none && entry.right == none;
    if (!filter || is_alone || filter(entry.item.own)) return &entry.item;
  }
  return nullptr;
}

bool LaneTree::recount(Handle at) {
  Entry& entry = entries_[at];
  LeastNeeds all = entry.item.own;
  all.include(entries_[entry.left].item.with_those_below);
  all.include(entries_[entry.right].item.with_those_below);
  return std::exchange(entry.item.with_those_below, all) != all;
}

}  // namespace berth::scheduler
