#include "scheduler/lane_tree.h"

#include <algorithm>

#include "nodedb/node_db.h"

namespace berth::scheduler {

void Wants::include(const Wants& other) {
  for (std::size_t slot = 0; slot < least.size(); ++slot) {
    least[slot] = std::min(least[slot], other.least[slot]);
  }
  groups |= other.groups;
  shortest_seconds = std::min(shortest_seconds, other.shortest_seconds);
  top_priority = std::max(top_priority, other.top_priority);
  preemptible |= other.preemptible;
}

nodedb::Amounts Wants::need() const {
  nodedb::Amounts need;
  need.set(nodedb::pods_slot, nodedb::one_pod);
  for (std::size_t slot = 0; slot < least.size(); ++slot) need.set(slot, least[slot]);
  return need;
}

std::uint64_t bit_of(const nodedb::NodeGroup& group) {
  return std::uint64_t{1} << (group.id + 11 * group.pool->id()) % 64;
}

void LaneTree::insert(const Place& place, Lane* lane, const Wants& wants) {
  if (unused_.empty()) {
    unused_.push_back(static_cast<Handle>(entries_.size()));
    entries_.emplace_back();
  }
  const Handle added = unused_.back();
  unused_.pop_back();
  entries_[added] = {{place, lane}, wants, wants};
  Handle before = none;
  Handle after = none;
  split(root_, place, before, after);
  root_ = join(join(before, added), after);
}

void LaneTree::erase(const Place& place) { root_ = erase_below(root_, place); }

void LaneTree::rejudge(const std::function<Wants(const Lane&)>& wants_of) {
  rejudge_below(root_, wants_of);
}

const LaneTree::Listing* LaneTree::next_below(Handle at, const Place* after,
                                              const Filter& filter) const {
  for (; at != none; at = entries_[at].right) {
    const Entry& entry = entries_[at];
    if (after != nullptr && entry.listing.first <= *after) continue;
    if (filter && !filter(entry.all)) break;
    if (const Listing* found = next_below(entry.left, after, filter)) return found;
    const bool is_alone = entry.left == none && entry.right == none;
    if (!filter || is_alone || filter(entry.own)) return &entry.listing;
  }
  return nullptr;
}

LaneTree::Handle LaneTree::recount(Handle at) {
  Entry& entry = entries_[at];
  entry.all = entry.own;
  if (entry.left != none) entry.all.include(entries_[entry.left].all);
  if (entry.right != none) entry.all.include(entries_[entry.right].all);
  return at;
}

void LaneTree::split(Handle at, const Place& pivot, Handle& before, Handle& after) {
  if (at == none) {
    before = after = none;
    return;
  }
  Entry& entry = entries_[at];
  if (entry.listing.first < pivot) {
    before = at;
    split(entry.right, pivot, entry.right, after);
  } else {
    after = at;
    split(entry.left, pivot, before, entry.left);
  }
  recount(at);
}

LaneTree::Handle LaneTree::join(Handle before, Handle after) {
  if (before == none) return after;
  if (after == none) return before;
  if (nodedb::treap_weight(before) > nodedb::treap_weight(after)) {
    entries_[before].right = join(entries_[before].right, after);
    return recount(before);
  }
  entries_[after].left = join(before, entries_[after].left);
  return recount(after);
}

LaneTree::Handle LaneTree::erase_below(Handle at, const Place& place) {
  BERTH_CHECK(at != none);
  Entry& entry = entries_[at];
  if (entry.listing.first == place) {
    unused_.push_back(at);
    return join(entry.left, entry.right);
  }
  Handle& side = place < entry.listing.first ? entry.left : entry.right;
  side = erase_below(side, place);
  return recount(at);
}

void LaneTree::rejudge_below(Handle at, const std::function<Wants(const Lane&)>& wants_of) {
  if (at == none) return;
  Entry& entry = entries_[at];
  rejudge_below(entry.left, wants_of);
  rejudge_below(entry.right, wants_of);
  entry.own = wants_of(*entry.listing.second);
  recount(at);
}

}  // namespace berth::scheduler
