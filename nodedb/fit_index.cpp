#include "nodedb/fit_index.h"

namespace berth::nodedb {

FitIndex::FitIndex(std::size_t width) : width_(width), entries_(1), values_(2 * width) {
  BERTH_CHECK(width > memory_slot);
}

FitIndex::Handle FitIndex::insert(Node* node, std::uint32_t id, const Amounts& room) {
  if (unused_.empty()) {
    unused_.push_back(static_cast<Handle>(entries_.size()));
    entries_.emplace_back();
    values_.resize(values_.size() + 2 * width_);
  }
  const Handle handle = unused_.back();
  unused_.pop_back();
  Entry& entry = entries_[handle] = {.id = id, .weight = treap_weight(id), .node = node};
  Amount* const own = &values_[2 * width_ * handle];
  for (Slot slot = 0; slot < width_; ++slot) own[slot] = std::max<Amount>(room[slot], 0);

  Handle* link = &root_;
  while (*link != none && entries_[*link].weight > entry.weight) {
    Amount* const maxima = &values_[2 * width_ * *link + width_];
    for (Slot slot = 0; slot < width_; ++slot) maxima[slot] = std::max(maxima[slot], own[slot]);
    link = goes_before(handle, *link) ? &entries_[*link].left : &entries_[*link].right;
  }
  split(*link, handle, entry.left, entry.right);
  recount(handle);
  return *link = handle;
}

void FitIndex::erase(Handle handle) {
  erase_below(root_, handle);
  unused_.push_back(handle);
}

bool FitIndex::goes_before(Handle a, Handle b) const {
  const Amount* const first = room(a);
  const Amount* const second = room(b);
  for (Slot slot = 0; slot <= memory_slot; ++slot) {
    if (first[slot] != second[slot]) return first[slot] < second[slot];
  }
  return entries_[a].id < entries_[b].id;
}

bool FitIndex::recount(Handle at) {
  Amount* const own = &values_[2 * width_ * at];
  const Amount* const left = most(entries_[at].left);
  const Amount* const right = most(entries_[at].right);
  bool changed = false;
  for (Slot slot = 0, width = width_; slot < width; ++slot) {
    const Amount largest = std::max(own[slot], std::max(left[slot], right[slot]));
    changed |= own[width + slot] != largest;
    own[width + slot] = largest;
  }
  return changed;
}

void FitIndex::split(Handle at, Handle pivot, Handle& before, Handle& after) {
  if (at == none) {
    before = after = none;
    return;
  }
  if (goes_before(at, pivot)) {
    before = at;
    split(entries_[at].right, pivot, entries_[at].right, after);
  } else {
    after = at;
    split(entries_[at].left, pivot, before, entries_[at].left);
  }
  recount(at);
}

FitIndex::Handle FitIndex::join(Handle before, Handle after) {
  if (before == none) return after;
  if (after == none) return before;
  if (entries_[before].weight > entries_[after].weight) {
    entries_[before].right = join(entries_[before].right, after);
    recount(before);
    return before;
  }
  entries_[after].left = join(before, entries_[after].left);
  recount(after);
  return after;
}

// Returns whether the subtree's maxima may have changed.
bool FitIndex::erase_below(Handle& at, Handle handle) {
  BERTH_CHECK(at != none);
  Entry& entry = entries_[at];
  if (at == handle) {
    at = join(entry.left, entry.right);
    return true;
  }
  return erase_below(goes_before(handle, at) ? entry.left : entry.right, handle) && recount(at);
}

}  // namespace berth::nodedb
