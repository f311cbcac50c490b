#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "model/error.h"

namespace berth::nodedb {

// An ordered tree in which every entry keeps a summary of all below it, so that a search can skip
// whole subtrees. The ordered containers of Abseil and Boost have no place for such a summary.
//
// `Tree` derives from it, does its own searching, and provides:
//   bool goes_before(Handle a, Handle b) const
//   void widen(Handle at, Handle added)    makes a summary cover one more entry
//   bool recount(Handle at)                rebuilds it from the children's; true if it changed
template <typename Tree, typename Item>
class Treap {
 public:
  using Handle = std::uint32_t;
  // Its entry stands for the empty tree, so its summary must be that of nothing.
  static constexpr Handle none = 0;

  void erase(Handle handle) {
    erase_below(root_, handle);
    unused_.push_back(handle);
  }

 private:
  friend Tree;

  struct Entry {
    Handle left = none;
    Handle right = none;
    Item item;
  };

  Treap() = default;

  // The entry is in the tree once it is given to `link`.
  [[nodiscard]] Handle allocate(const Item& item) {
    if (unused_.empty()) {
      entries_.push_back({.item = item});
      return static_cast<Handle>(entries_.size() - 1);
    }
    const Handle handle = unused_.back();
    unused_.pop_back();
    entries_[handle] = {.item = item};
    return handle;
  }

  void link(Handle added) {
    const std::uint32_t weight = weight_of(added);
    Handle* link = &root_;
    while (*link != none && weight_of(*link) > weight) {
      tree().widen(*link, added);
      link = tree().goes_before(added, *link) ? &entries_[*link].left : &entries_[*link].right;
    }
    split(*link, added, entries_[added].left, entries_[added].right);
    tree().recount(added);
    *link = added;
  }

  // Calls `change`, which may alter the entry's place in the order. Mostly it does not.
  template <typename Change>
  void revise(Handle handle, const Change& change) {
    absl::InlinedVector<Handle, 48> above;
    Handle before = none;
    Handle after = none;
    Handle* place = &root_;
    while (*place != handle) {
      const Handle at = above.emplace_back(*place);
      place = &side_of(at, handle);
      (place == &entries_[at].left ? after : before) = at;
    }
    const Entry& entry = entries_[handle];
    for (Handle at = entry.left; at != none; at = entries_[at].right) before = at;
    for (Handle at = entry.right; at != none; at = entries_[at].left) after = at;

    change();
    const bool stays = (before == none || tree().goes_before(before, handle)) &&
                       (after == none || tree().goes_before(handle, after));
    if (stays && !tree().recount(handle)) return;
    if (!stays) *place = join(entry.left, entry.right);
    while (!above.empty() && tree().recount(above.back())) above.pop_back();
    if (!stays) link(handle);
  }

  [[nodiscard]] Tree& tree() { return static_cast<Tree&>(*this); }

  // MurmurHash3's finaliser: as good as random for the balance, and the same in a replay.
  [[nodiscard]] static constexpr std::uint32_t weight_of(Handle handle) {
    handle = (handle ^ (handle >> 16)) * 0x85ebca6bU;
    handle = (handle ^ (handle >> 13)) * 0xc2b2ae35U;
    return handle ^ (handle >> 16);
  }

  void split(Handle at, Handle pivot, Handle& before, Handle& after) {
    if (at == none) {
      before = after = none;
      return;
    }
    if (tree().goes_before(at, pivot)) {
      before = at;
      split(entries_[at].right, pivot, entries_[at].right, after);
    } else {
      after = at;
      split(entries_[at].left, pivot, before, entries_[at].left);
    }
    tree().recount(at);
  }

  Handle join(Handle before, Handle after) {
    if (before == none) return after;
    if (after == none) return before;
    if (weight_of(before) > weight_of(after)) {
      entries_[before].right = join(entries_[before].right, after);
      tree().recount(before);
      return before;
    }
    entries_[after].left = join(before, entries_[after].left);
    tree().recount(after);
    return after;
  }

  [[nodiscard]] Handle& side_of(Handle at, Handle sought) {
    BERTH_CHECK(at != none);
    return tree().goes_before(sought, at) ? entries_[at].left : entries_[at].right;
  }

  // Returns whether the subtree's summary may have changed.
  bool erase_below(Handle& at, Handle handle) {
    if (at != handle) return erase_below(side_of(at, handle), handle) && tree().recount(at);
    at = join(entries_[at].left, entries_[at].right);
    return true;
  }

  Handle root_ = none;
  std::vector<Entry> entries_{1};
  std::vector<Handle> unused_;
};

}  // namespace berth::nodedb
