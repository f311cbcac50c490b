#pragma once

#include <optional>
#include <vector>

#include <absl/container/btree_map.h>

#include "nodedb/node.h"

namespace berth::scheduler {

// A multiset of values, as counts.
template <typename Value>
class Counts {
 public:
  void count(Value value, int sign) {
    const auto entry = counts_.try_emplace(value).first;
    entry->second += sign;
    if (entry->second == 0) counts_.erase(entry);
    size_ += sign;
  }

  [[nodiscard]] std::int64_t size() const { return size_; }
  // Both require a value.
  [[nodiscard]] Value least() const { return counts_.begin()->first; }
  [[nodiscard]] Value most() const { return counts_.rbegin()->first; }

 private:
  absl::btree_map<Value, std::int64_t> counts_;
  std::int64_t size_ = 0;
};

// The least and the most of each resource among many needs.
class SizeRange {
 public:
  using Bounds = nodedb::NodeGroup::SizeBounds;

  void count(const nodedb::Amounts& need, int sign) {
    needs_ += sign;
    if (by_slot_.size() < need.size()) by_slot_.resize(need.size());
    for (nodedb::Slot slot = 0; slot < need.size(); ++slot) {
      if (need[slot] > 0) by_slot_[slot].count(need[slot], sign);
    }
  }

  // Nothing if there are no needs.
  [[nodiscard]] std::optional<Bounds> bounds() const {
    if (needs_ == 0) return std::nullopt;
    Bounds bounds;
    for (nodedb::Slot slot = 0; slot < by_slot_.size(); ++slot) {
      if (by_slot_[slot].size() == needs_) bounds.least.set(slot, by_slot_[slot].least());
      if (by_slot_[slot].size() > 0) bounds.most.set(slot, by_slot_[slot].most());
    }
    return bounds;
  }

 private:
  std::int64_t needs_ = 0;
  // Without zeros.
  std::vector<Counts<Amount>> by_slot_;
};

}  // namespace berth::scheduler
