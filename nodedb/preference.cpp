#include "nodedb/preference.h"

#include <map>

namespace berth::nodedb {
namespace {

// The lower the better.
using Dislike = std::pair<std::size_t, std::int64_t>;

// Those of `nodes` for which the rest of their group does not speak, by id.
std::vector<Node*> list_exceptions(const NodeSet& nodes,
                                   std::span<const PreferredNodes> preferred) {
  std::vector<Node*> named = nodes.included;
  const auto add = [&](const std::vector<Node*>& more) {
    std::ranges::copy_if(more, std::back_inserter(named),
                         [&](const Node* node) { return nodes.contains(*node); });
  };
  for (const PreferredNodes& term : preferred) {
    add(term.nodes->included);
    add(term.nodes->excluded);
  }
  std::ranges::sort(named, {}, &Node::id);
  named.erase(std::unique(named.begin(), named.end()), named.end());
  return named;
}

bool has_group(const NodeSet& nodes, const NodeGroup& group) {
  return std::ranges::binary_search(nodes.groups, group.id, {}, &NodeGroup::id);
}

}  // namespace

std::shared_ptr<const Tiers> split_by_preference(const NodeSet& nodes, const Requirements& job,
                                                 std::span<const PreferredNodes> preferred) {
  const auto is_shunned = [&](const Node* node) { return count_soft_taints(job, *node) > 0; };
  const auto is_group_shunned = [&](const NodeGroup* group) {
    return is_shunned(group->nodes.front());
  };
  if (preferred.empty() && std::ranges::none_of(nodes.groups, is_group_shunned) &&
      std::ranges::none_of(nodes.included, is_shunned)) {
    return nullptr;
  }
  const auto dislike = [&](const Node& node, const auto& is_in) {
    std::int64_t weight = 0;
    for (const PreferredNodes& term : preferred) weight += is_in(*term.nodes) ? term.weight : 0;
    return Dislike(count_soft_taints(job, node), -weight);
  };

  std::map<Dislike, NodeSet> tiers;
  absl::flat_hash_map<const NodeGroup*, NodeSet*> tiers_of_groups;
  for (NodeGroup* group : nodes.groups) {
    const auto is_in = [&](const NodeSet& set) { return has_group(set, *group); };
    NodeSet& tier = tiers[dislike(*group->nodes.front(), is_in)];
    tier.groups.push_back(group);
    tiers_of_groups[group] = &tier;
  }
  for (Node* node : nodes.excluded) {
    if (NodeSet* tier = tiers_of_groups[node->group]) tier->excluded.push_back(node);
  }
  for (Node* node : list_exceptions(nodes, preferred)) {
    NodeSet& own = tiers[dislike(*node, [&](const NodeSet& set) { return set.contains(*node); })];
    NodeSet* const of_group = tiers_of_groups[node->group];
    if (of_group == &own) continue;
    own.included.push_back(node);
    if (of_group != nullptr) of_group->excluded.push_back(node);
  }
  // A job may name every node of a group.
  std::erase_if(tiers, [](const auto& entry) { return entry.second.size() == 0; });
  if (tiers.size() < 2) return nullptr;

  std::vector<NodeSet> ordered;
  for (auto& [rank, tier] : tiers) {
    std::ranges::sort(tier.excluded, {}, &Node::id);
    ordered.push_back(std::move(tier));
  }
  return std::make_shared<const Tiers>(std::move(ordered));
}

Tiers::Tiers(std::vector<NodeSet> sets) : sets_(std::move(sets)) {
  for (std::uint32_t place = 0; place < sets_.size(); ++place) {
    for (const NodeGroup* group : sets_[place].groups) places_of_groups_[group] = place;
    for (const Node* node : sets_[place].included) places_of_nodes_[node] = place;
  }
}

std::uint32_t Tiers::place_of(const Node& node) const {
  const auto own = places_of_nodes_.find(&node);
  if (own != places_of_nodes_.end()) return own->second;
  const auto of_group = places_of_groups_.find(node.group);
  return of_group == places_of_groups_.end() ? 0 : of_group->second;
}

}  // namespace berth::nodedb
