#include "nodedb/selection.h"

namespace berth::nodedb {
namespace {

// The nodes of a pool for which the rest of their group does not speak.
class NamedNodes {
 public:
  NamedNodes(const Fleet& fleet, NodeDb& pool, const Requirements& job)
      : fleet_(fleet), pool_(pool) {
    for (const auto& [label, value] : job.key.node_selector) {
      if (fleet.labels().is_fine(label)) fleet.labels().append_nodes_with(label, value, nodes_);
    }
    if (job.key.affinity) {
      for (const AffinityTerm& term : *job.key.affinity) add(term);
    }
    for (const NodeAddress& address : job.key.avoided_nodes) add(fleet.find_node(address));
    std::erase_if(nodes_, [&](const Node* node) { return node->group->pool != &pool; });
    std::ranges::sort(nodes_, {}, &Node::id);
    nodes_.erase(std::unique(nodes_.begin(), nodes_.end()), nodes_.end());
  }

  [[nodiscard]] const std::vector<Node*>& nodes() const { return nodes_; }

  // Null if the job names every node of the group.
  [[nodiscard]] const Node* speaker_for(const NodeGroup& group) const {
    const auto found = std::ranges::find_if(group.nodes, [&](const Node* node) {
      return !std::ranges::binary_search(nodes_, node->id, {}, &Node::id);
    });
    return found == group.nodes.end() ? nullptr : *found;
  }

 private:
  void add(Node* node) {
    if (node != nullptr && node->group != nullptr) nodes_.push_back(node);
  }

  void add(const AffinityTerm& term) {
    for (const Expression& expression : term.on_labels) {
      if (!fleet_.labels().is_fine(expression.key)) continue;
      if (expression.op == Operator::greater || expression.op == Operator::less) add_all();
      for (const std::string& value : expression.values) {
        fleet_.labels().append_nodes_with(expression.key, value, nodes_);
      }
    }
    for (const Expression& expression : term.on_name) {
      for (const std::string& name : expression.values) {
        for (const auto& [executor, cluster] : fleet_.clusters()) {
          add(fleet_.find_node({executor, name}));
        }
      }
    }
  }

  void add_all() {
    for (const auto& [signature, group] : pool_.groups()) {
      nodes_.insert(nodes_.end(), group.nodes.begin(), group.nodes.end());
    }
  }

  const Fleet& fleet_;
  NodeDb& pool_;
  std::vector<Node*> nodes_;
};

}  // namespace

void distinguish_labels(Fleet& fleet, const SchedulingKey& key) {
  for (const auto& [label, value] : key.node_selector) fleet.distinguish(label);
  if (!key.affinity) return;
  for (const AffinityTerm& term : *key.affinity) {
    for (const Expression& expression : term.on_labels) fleet.distinguish(expression.key);
  }
}

NodeSet select(const Fleet& fleet, NodeDb& pool, const Requirements& job) {
  const NamedNodes named(fleet, pool, job);
  NodeSet set;
  for (auto& [signature, group] : pool.groups()) {
    const Node* speaker = named.speaker_for(group);
    if (speaker != nullptr && !find_misfit(job, *speaker) && is_large_enough(group, job.need)) {
      set.groups.push_back(&group);
    }
  }
  std::ranges::sort(set.groups, {}, &NodeGroup::id);
  for (Node* node : named.nodes()) {
    const bool suits = !find_misfit(job, *node) && node->allocatable.covers(job.need);
    if (suits != set.contains(*node)) (suits ? set.included : set.excluded).push_back(node);
  }
  // A group may owe its place to the size of an excluded node.
  if (!set.excluded.empty() &&
      !set.any_of([&](const Node& node) { return node.allocatable.covers(job.need); })) {
    return {};
  }
  return set;
}

void for_each_misfit(const Fleet& fleet, NodeDb& pool, const Requirements& job,
                     const MisfitVisitor& visit) {
  const NamedNodes named(fleet, pool, job);
  const Misfit too_small{MisfitKind::too_small};
  absl::flat_hash_map<const NodeGroup*, std::size_t> named_in;
  for (const Node* node : named.nodes()) {
    ++named_in[node->group];
    visit(*node, find_misfit(job, *node).value_or(too_small), 1);
  }
  for (const auto& [signature, group] : pool.groups()) {
    const Node* speaker = named.speaker_for(group);
    if (speaker == nullptr) continue;
    if (const auto misfit = find_misfit(job, *speaker)) {
      visit(*speaker, *misfit, group.nodes.size() - named_in[&group]);
      continue;
    }
    for (const Node* node : group.nodes) {
      if (!std::ranges::binary_search(named.nodes(), node->id, {}, &Node::id)) {
        visit(*node, too_small, 1);
      }
    }
  }
}

}  // namespace berth::nodedb
