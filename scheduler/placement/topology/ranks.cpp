#include "scheduler/placement/topology/ranks.h"

#include <algorithm>

#include "scheduler/placement/topology/domain_rooms.h"

namespace berth::scheduler {

Bindings order_by_topology(const Members& members, const Bindings& bindings) {
  const Layout& layout = members.layout();
  // Unlike members' segments were made of their ranks.
  if (bindings.size() == 1 || bindings.front().node->domains.empty() ||
      (layout.segment_level && !members.are_alike())) {
    return bindings;
  }
  const auto has_preferences = [](const Kind& kind) { return kind.tiers != nullptr; };
  const bool are_families_peers =
      members.is_exact() &&
      (layout.segment_level || std::ranges::none_of(members.kinds(), has_preferences));
  const auto peers_of = [&](std::uint32_t kind) {
    return are_families_peers ? members.family_of(kind) : kind;
  };
  std::vector<std::uint32_t> kinds_by_rank = layout.kinds_by_rank;
  for (std::size_t rank = kinds_by_rank.size(); rank < bindings.size(); ++rank) {
    kinds_by_rank.push_back(bindings[rank].kind);
  }
  const Node* start = nullptr;
  std::vector<std::vector<Binding>> places(members.kinds().size());
  std::vector<std::size_t> next_of_kind(members.kinds().size());
  for (std::size_t index = bindings.size(); index-- > 0;) {
    const Binding& binding = bindings[index];
    places[peers_of(binding.kind)].push_back(binding);
    next_of_kind[binding.kind] = index;
    if (peers_of(binding.kind) == peers_of(kinds_by_rank.front()) &&
        (start == nullptr || is_earlier_in_topology(*binding.node, *start))) {
      start = binding.node;
    }
  }
  const auto distance = [&](const Node& node) {
    const auto shared = std::ranges::mismatch(node.domains, start->domains).in1;
    return node.domains.end() - shared + (&node == start ? 0 : 1);
  };
  for (std::vector<Binding>& alike : places) {
    std::ranges::stable_sort(alike, [&](const Binding& later, const Binding& earlier) {
      const auto further = distance(*later.node) - distance(*earlier.node);
      return further != 0 ? further > 0 : is_earlier_in_topology(*earlier.node, *later.node);
    });
  }
  Bindings ordered(bindings.size());
  for (const std::uint32_t kind : kinds_by_rank) {
    std::vector<Binding>& alike = places[peers_of(kind)];
    ordered[next_of_kind[kind]++] = {alike.back().node, kind, alike.back().gpu};
    alike.pop_back();
  }
  return ordered;
}

}  // namespace berth::scheduler
