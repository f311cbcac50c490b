#pragma once

#include <cstdint>
#include <vector>

#include "nodedb/amounts.h"

namespace berth::nodedb {

struct Node;

// MurmurHash3's finaliser: as good as random for a treap's balance, and the same in a replay.
[[nodiscard]] constexpr std::uint32_t treap_weight(std::uint32_t id) {
  id = (id ^ (id >> 16)) * 0x85ebca6bU;
  id = (id ^ (id >> 13)) * 0xc2b2ae35U;
  return id ^ (id >> 16);
}

// Nodes in best-fit order, tightest first, with ties going to the lowest id.
//
// It is a treap in which every entry also knows the most of each resource below it, so a search
// skips whole subtrees that are short of anything. An ordered set would have to step over every
// node that has the CPUs but not the memory.
class FitIndex {
 public:
  using Handle = std::uint32_t;
  static constexpr Handle none = 0;

  // Keeps the first `width` slots, which must include those that best fit compares.
  explicit FitIndex(std::size_t width);

  [[nodiscard]] Handle insert(Node* node, std::uint32_t id, const Amounts& room);
  void erase(Handle handle);

  // Calls `stop_at` on nodes that have room for `need`, in order, and returns the first for
  // which it is true. The index must not change meanwhile.
  template <typename Predicate>
  Node* find(const Amounts& need, const Predicate& stop_at) const {
    for (Slot slot = width_; slot < need.size(); ++slot) {
      if (need[slot] > 0) return nullptr;
    }
    return find_below(root_, {need.data(), std::min(need.size(), width_)}, stop_at);
  }

  [[nodiscard]] bool has_room(const Amounts& need) const {
    return find(need, [](const Node&) { return true; }) != nullptr;
  }

 private:
  struct Entry {
    Handle left = none;
    Handle right = none;
    std::uint32_t id = 0;
    std::uint32_t weight = 0;
    Node* node = nullptr;
  };

  struct Need {
    const Amount* amounts;
    std::size_t size;

    [[nodiscard]] bool fits(const Amount* room) const {
      bool fits = true;
      for (Slot slot = 0; slot < size; ++slot) fits &= amounts[slot] <= room[slot];
      return fits;
    }
  };

  template <typename Predicate>
  Node* find_below(Handle at, Need need, const Predicate& stop_at) const {
    for (; at != none && need.fits(most(at)); at = entries_[at].right) {
      const Entry& entry = entries_[at];
      if (Node* found = find_below(entry.left, need, stop_at)) return found;
      if (need.fits(room(at)) && stop_at(*entry.node)) return entry.node;
    }
    return nullptr;
  }

  [[nodiscard]] const Amount* room(Handle at) const { return &values_[2 * width_ * at]; }
  [[nodiscard]] const Amount* most(Handle at) const { return room(at) + width_; }
  [[nodiscard]] bool goes_before(Handle a, Handle b) const;
  // Returns whether the entry's maxima changed.
  bool recount(Handle at);
  void split(Handle at, Handle pivot, Handle& before, Handle& after);
  Handle join(Handle before, Handle after);
  bool erase_below(Handle& at, Handle handle);

  std::size_t width_;
  Handle root_ = none;
  // Entry 0 is the empty tree, whose maxima are zero.
  std::vector<Entry> entries_;
  std::vector<Amount> values_;
  std::vector<Handle> unused_;
};

}  // namespace berth::nodedb
