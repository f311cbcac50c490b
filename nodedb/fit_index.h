#pragma once

#include <cstdint>
#include <vector>

#include "nodedb/amounts.h"
#include "nodedb/treap.h"

namespace berth::nodedb {

struct Node;

struct IndexedNode {
  std::uint32_t id = 0;
  Node* node = nullptr;
};

// Nodes in best-fit order, tightest first, with ties going to the lowest id.
//
// Every entry also knows the most of each resource below it, so a search skips whole subtrees that
// are short of anything. An ordered set would have to step over every node that has the CPUs but
// not the memory.
class FitIndex : public Treap<FitIndex, IndexedNode> {
 public:
  // Keeps the first `width` slots, which must include those that best fit compares.
  explicit FitIndex(std::size_t width);

  [[nodiscard]] Handle insert(Node* node, std::uint32_t id, const Amounts& room);
  void set_room(Handle handle, const Amounts& room);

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

  // The most of each resource on any one node.
  [[nodiscard]] Amounts most_room() const;

 private:
  friend Treap;

  void store(Handle handle, const Amounts& room);

  struct Need {
    const Amount* amounts;
    std::size_t size;

    [[nodiscard]] bool fits(const Amount* room) const {
      for (Slot slot = 0; slot < size; ++slot) {
        if (amounts[slot] > room[slot]) return false;
      }
      return true;
    }
  };

  template <typename Predicate>
  Node* find_below(Handle at, Need need, const Predicate& stop_at) const {
    for (; at != none && need.fits(most(at)); at = entries_[at].right) {
      const Entry& entry = entries_[at];
      if (Node* found = find_below(entry.left, need, stop_at)) return found;
      if (need.fits(room(at)) && stop_at(*entry.item.node)) return entry.item.node;
    }
    return nullptr;
  }

  [[nodiscard]] const Amount* room(Handle at) const { return &values_[2 * width_ * at]; }
  [[nodiscard]] const Amount* most(Handle at) const { return room(at) + width_; }

  [[nodiscard]] bool goes_before(Handle a, Handle b) const {
    const Amount* const first = room(a);
    const Amount* const second = room(b);
    for (Slot slot = 0; slot <= memory_slot; ++slot) {
      if (first[slot] != second[slot]) return first[slot] < second[slot];
    }
    return entries_[a].item.id < entries_[b].item.id;
  }

  void widen(Handle at, Handle added) {
    Amount* const maxima = &values_[2 * width_ * at + width_];
    const Amount* const own = room(added);
    for (Slot slot = 0, width = width_; slot < width; ++slot) {
      maxima[slot] = std::max(maxima[slot], own[slot]);
    }
  }

  bool recount(Handle at) {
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

  std::size_t width_;
  // For each entry, its own room and then the maxima.
  std::vector<Amount> values_;
};

}  // namespace berth::nodedb
