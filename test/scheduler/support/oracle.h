#pragma once

#include <span>
#include <vector>

#include "model/node.h"
#include "model/scheduling_key.h"

// Kubernetes's and Berth's rules of fit, written anew and by brute force. Nothing here may call the
// code that it checks.

namespace berth::property {

// A node, and what is left of it.
struct Slot {
  const ExecutorShape* executor = nullptr;
  const NodeShape* node = nullptr;
  ResourceTotals room;

  [[nodiscard]] NodeAddress address() const { return {executor->name, node->name}; }
  // Both count the pod slot. `times` may be negative, to give room back.
  [[nodiscard]] bool has_room_for(const SchedulingKey& key) const;
  void take(const SchedulingKey& key, int times = 1);
};

[[nodiscard]] std::vector<Slot> empty_slots(const ExecutorShape& executor);

// Everything but room.
[[nodiscard]] bool may_use(const SchedulingKey& key, const Slot& slot);

// Whether all members fit at once, in one pool of one cluster and on one value of the label.
[[nodiscard]] bool gang_fits(std::span<const KeyPtr> members, const std::string& uniformity_label,
                             const std::string& pool, const std::vector<Slot>& slots);

// Divides `total` by weight, and passes what one does not want on to the others.
[[nodiscard]] std::vector<double> fill_by_weight(double total, const std::vector<double>& weights,
                                                 const std::vector<double>& demands);

}  // namespace berth::property
