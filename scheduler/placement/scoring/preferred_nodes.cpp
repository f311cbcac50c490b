#include "scheduler/placement/scoring/preferred_nodes.h"

#include <algorithm>

namespace berth::scheduler {

std::uint64_t dislike_of(const Members& members, const Node& node) {
  // This orders nodes, so it must be quick. Where kinds are many, the largest speak for all.
  const std::span<const Kind> kinds = members.kinds();
  std::uint64_t dislike = 0;
  for (const Kind& kind : kinds.first(std::min(kinds.size(), most_families))) {
    if (kind.tiers) dislike += std::uint64_t{kind.members} * kind.tiers->place_of(node);
  }
  return dislike;
}

std::uint64_t dislike_of(const Members& members, const Bindings& bindings) {
  std::uint64_t dislike = 0;
  for (const Binding& binding : bindings) {
    const Kind& kind = members.kinds()[binding.kind];
    if (kind.tiers) dislike += kind.tiers->place_of(*binding.node);
  }
  return dislike;
}

PoolOption on_best_liked_nodes(const PoolOption& option, const nodedb::LabelIndex& labels) {
  std::vector<Kind> kinds;
  for (const Kind& kind : option.members.kinds()) {
    kinds.push_back({kind.nodes, kind.need, kind.members});
    if (kind.tiers) kinds.back().nodes = {kind.tiers, &kind.tiers->sets().front()};
  }
  const std::string& label = option.members.uniformity_label();
  return {.pool = option.pool,
          .host = option.host,
          .members = {std::move(kinds), label, labels.tracking(label), option.members.layout()}};
}

}  // namespace berth::scheduler
