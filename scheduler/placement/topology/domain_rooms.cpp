#include "scheduler/placement/topology/domain_rooms.h"

#include <absl/container/flat_hash_map.h>

namespace berth::scheduler {

std::int64_t places_on(const Members& members, const NodeRoom& node) {
  if (members.are_alike()) {
    return node.room.times_covered(members.at_least().front().need, members.count());
  }
  std::int64_t places = 0;
  std::uint32_t avoided_by_all = UINT32_MAX;
  for (const Kind& family : members.at_least()) {
    avoided_by_all &= family.need.avoids & family.need.matches;
    if (family.nodes->contains(*node.node)) {
      places += node.room.times_covered(family.need, family.members);
    }
  }
  return avoided_by_all != 0 ? std::min<std::int64_t>(places, 1) : places;
}

std::vector<DomainRoom> split_by_domain(const Members& members, std::span<NodeRoom* const> nodes,
                                        std::size_t level, WorkMeter& work) {
  work.add(nodes.size() * members.at_least().size());
  const Layout& layout = members.layout();
  const bool holds_segments = layout.segment_level && level <= *layout.segment_level;
  const std::int64_t size = layout.segment_size;
  std::vector<DomainRoom> domains;
  absl::flat_hash_map<const nodedb::TopologyDomain*, std::size_t> indices;
  absl::flat_hash_map<const nodedb::TopologyDomain*, std::int64_t> places_left_over;
  for (NodeRoom* node : nodes) {
    std::int64_t places = places_on(members, *node);
    if (places == 0) continue;
    const auto [index, is_new] = indices.try_emplace(node->node->domains[level], domains.size());
    if (is_new) domains.push_back({index->first});
    if (holds_segments) {
      std::int64_t& left_over = places_left_over[node->node->domains[*layout.segment_level]];
      places += left_over;
      left_over = places % size;
      places -= left_over;
    }
    domains[index->second].nodes.push_back(node);
    domains[index->second].places += places;
  }
  return domains;
}

NodeRooms nodes_of(std::span<const DomainRoom> domains) {
  NodeRooms nodes;
  for (const DomainRoom& each : domains)
    nodes.insert(nodes.end(), each.nodes.begin(), each.nodes.end());
  return nodes;
}

bool is_earlier_in_topology(const Node& a, const Node& b) {
  const auto [one, other] = std::ranges::mismatch(a.domains, b.domains);
  return one == a.domains.end() ? a.id < b.id : (*one)->number() < (*other)->number();
}

}  // namespace berth::scheduler
