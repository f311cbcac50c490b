#include "scheduler/preemption/reclaimable_room.h"

#include <algorithm>

namespace berth::scheduler {

const ReclaimableRoom::Index& ReclaimableRoom::below(const Pool& pool, Rank rank) {
  Index& index = indexes_[{pool.id, rank}];
  const auto changed = changes_.take_changed_nodes(pool, index.cursor_);
  const nodedb::Fleet::Revision revision = capacity_.fleet().watched_revision();
  if (std::exchange(index.revision_, revision) == revision && changed) {
    std::vector<Node*> nodes(changed->begin(), changed->end());
    std::ranges::sort(nodes, {}, &Node::id);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    for (Node* node : nodes) relist(index, *node, rank);
    return index;
  }
  index.by_group_.clear();
  index.entries_.clear();
  for (const auto& [signature, group] : pool.nodes->groups()) {
    for (Node* node : group.nodes) relist(index, *node, rank);
  }
  return index;
}

void ReclaimableRoom::relist(Index& index, Node& node, Rank rank) {
  work_.add(4 + node.runs.size() / 2);
  nodedb::FitIndex& of_group =
      index.by_group_.try_emplace(node.group, node.allocatable.size()).first->second;
  nodedb::FitIndex::Handle& entry = index.entries_[&node];
  if (entry != nodedb::FitIndex::none) of_group.erase(entry);
  entry = of_group.insert(&node, node.id, room_on(node, rank).for_one_pod());
}

Room ReclaimableRoom::room_on(const Node& node, Rank rank) const {
  Room room = node.room();
  for (const Ref ref : node.runs) {
    const Allocation& run = runs_[ref];
    if (run.is_about_to_leave() || (run.is_evictable() && run.rank() < rank)) {
      room.give_back(run.holding());
    }
  }
  return room;
}

void ReclaimableRoom::for_each_node(const Pool& pool, Rank rank, const Kind& kind,
                                    const std::function<bool(Node&)>& is_last_of_group) {
  const Index& index = below(pool, rank);
  work_.add(kind.nodes->entries());
  const auto show = [&](Node& node) {
    work_.add();
    return node.takes_work() && !kind.nodes->excludes(node) && is_last_of_group(node);
  };
  for (const nodedb::NodeGroup* group : kind.nodes->groups) index.of(*group).find(kind.need, show);
  for (Node* node : kind.nodes->included) {
    if (room_on(*node, rank).covers(kind.need)) show(*node);
  }
}

bool ReclaimableRoom::may_fit(const Pool& pool, Rank rank, const Members& members) {
  return std::ranges::all_of(members.at_least(), [&](const Kind& family) {
    absl::flat_hash_map<DomainName, Amount> places;
    bool has_enough = false;
    for_each_node(pool, rank, family, [&](const Node& node) {
      has_enough |= members.count() == 1;
      if (!has_enough && members.may_use(node)) {
        Amount& in_domain = places[members.domain_of(node)];
        in_domain += room_on(node, rank).times_covered(family.need, family.members);
        has_enough = in_domain >= family.members;
      }
      return has_enough;
    });
    return has_enough;
  });
}

}  // namespace berth::scheduler
