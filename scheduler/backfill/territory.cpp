#include "scheduler/backfill/territory.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

constexpr std::size_t most_sizes_told_apart = 64;

bool lists_group(const Kind& family, const nodedb::NodeGroup& group) {
  return std::ranges::binary_search(family.nodes->groups, group.id, {}, &nodedb::NodeGroup::id);
}

// Whether the family may use those of the group's nodes that are large enough and not excluded. A
// gang that waits for its preferred level also lists groups without it.
bool takes_group(const Members& members, const Kind& family, const nodedb::NodeGroup& group) {
  const std::optional<std::size_t> level = members.layout().required_level;
  return lists_group(family, group) &&
         (!level || group.nodes.empty() || group.nodes.front()->domains[*level]->is_labelled());
}

// Shows the nodes that might suit the members, but for the groups that are skipped.
template <typename Skip, typename Predicate>
bool any_node_for(const Members& members, const Skip& skips, const Predicate& stop_at,
                  WorkMeter& work) {
  const auto stops_at = [&](const Node* node) {
    work.add();
    return members.may_use(*node) && stop_at(*node);
  };
  return std::ranges::any_of(members.at_least(), [&](const Kind& family) {
    work.add(family.nodes->groups.size());
    return std::ranges::any_of(family.nodes->included, stops_at) ||
           std::ranges::any_of(family.nodes->groups, [&](const nodedb::NodeGroup* group) {
             return !skips(family, *group) && std::ranges::any_of(group->nodes, stops_at);
           });
  });
}

}  // namespace

bool share_nodes(const Members& a, const Members& b, WorkMeter& work) {
  const auto has_node_in_groups_of = [&](const Members& one, const Members& other) {
    const auto is_apart = [&](const Kind& /*own*/, const nodedb::NodeGroup& group) {
      return std::ranges::none_of(other.at_least(),
                                  [&](const Kind& family) { return lists_group(family, group); });
    };
    return any_node_for(one, is_apart, [&](const Node& node) { return other.may_use(node); }, work);
  };
  return has_node_in_groups_of(a, b) || has_node_in_groups_of(b, a);
}

bool Territory::contains(const Node& node) const {
  return std::ranges::none_of(older_, [&](const Members* older) { return older->may_use(node); });
}

bool Territory::allows(const Node& node, Time ends, bool follows_maintenance) const {
  return contains(node) && std::ranges::none_of(deferred_, [&](const auto& entry) {
           const auto [other, members] = entry;
           return (!other->comes_after(ends) && other->nodes.by_id.contains(node.id)) ||
                  (follows_maintenance && members != nullptr && members->may_use(node));
         });
}

bool Territory::has_node_for(const Members& members, WorkMeter& work) const {
  const auto is_taken = [&](const Kind& family, const nodedb::NodeGroup& group) {
    const std::optional<Amounts> largest = largest_in(group);
    if (!largest || !largest->covers(family.need)) return true;
    const std::vector<Node*>* few = find_avoided_in(group);
    return few != nullptr && std::ranges::none_of(*few, [&](const Node* node) {
             work.add();
             return node->group == &group && members.may_use(*node) && contains(*node);
           });
  };
  return any_node_for(members, is_taken, [&](const Node& node) { return contains(node); }, work);
}

const std::vector<Node*>* Territory::find_avoided_in(const nodedb::NodeGroup& group) const {
  for (const Members* older : older_) {
    for (const Kind& family : older->at_least()) {
      if (takes_group(*older, family, group) && group.size_bounds().least.covers(family.need) &&
          family.nodes->excluded.size() < group.nodes.size()) {
        return &family.nodes->excluded;
      }
    }
  }
  return nullptr;
}

std::optional<Amounts> Territory::largest_in(const nodedb::NodeGroup& group) const {
  absl::InlinedVector<const Need*, 4> needs;
  for (const Members* older : older_) {
    for (const Kind& family : older->at_least()) {
      const auto is_in_group = [&](const Node* node) { return node->group == &group; };
      if (takes_group(*older, family, group) &&
          std::ranges::none_of(family.nodes->excluded, is_in_group)) {
        needs.push_back(&family.need);
      }
    }
  }
  const auto is_taken = [&](const Amounts& size) {
    return std::ranges::any_of(needs, [&](const Need* need) { return size.covers(*need); });
  };
  const nodedb::NodeGroup::SizeBounds& bounds = group.size_bounds();
  if (is_taken(bounds.least)) return std::nullopt;
  if (needs.empty() || group.sizes.size() > most_sizes_told_apart) return bounds.most;
  std::optional<Amounts> largest;
  for (const auto& [size, count] : group.sizes) {
    if (!is_taken(size)) (largest ? *largest : largest.emplace()).raise_to(size);
  }
  return largest;
}

}  // namespace berth::scheduler
