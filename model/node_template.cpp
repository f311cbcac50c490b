#include "model/node_template.h"

#include <algorithm>

namespace berth {

bool belongs_to(const NodeShape& node, const NodeTemplate& kind) {
  return std::ranges::all_of(kind.node.labels, [&](const auto& wanted) {
    const auto found = node.labels.find(wanted.first);
    return found != node.labels.end() && found->second == wanted.second;
  });
}

bool is_up(const NodeShape& node, const NodeCondition& condition, const NodeTemplate& kind) {
  for (const auto& [name, amount] : kind.node.allocatable) {
    if (is_device(name) && node.allocatable.get(name) <= condition.foreign_use.get(name)) {
      return false;
    }
  }
  return !condition.unschedulable && std::ranges::all_of(node.taints, [&](const Taint& taint) {
    return taint.effect == TaintEffect::prefer_no_schedule ||
           std::ranges::count(kind.node.taints, taint) > 0;
  });
}

}  // namespace berth
