#include "nodedb/selection.h"

namespace berth::nodedb {
namespace {

// The nodes of a pool for which the rest of their group does not speak.
class NamedNodes {
 public:
  NamedNodes(const Fleet& fleet, NodeDb& pool, const Requirements& job) : fleet_(fleet) {
    for (const auto& [label, value] : job.key.node_selector) add(label, value);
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

  void add(const std::string& label, const std::string& value) {
    if (fleet_.labels().tracking(label) == Tracking::fine) {
      fleet_.labels().append_nodes_with(label, value, nodes_);
    }
  }

  void add(const AffinityTerm& term) {
    for (const Expression& expression : term.on_labels) {
      for (const std::string& value : expression.values) add(expression.key, value);
    }
    for (const Expression& expression : term.on_name) {
      for (const std::string& name : expression.values) {
        for (const auto& [executor, cluster] : fleet_.clusters()) {
          add(fleet_.find_node({executor, name}));
        }
      }
    }
  }

  const Fleet& fleet_;
  std::vector<Node*> nodes_;
};

bool suits(const Requirements& job, const Node& node) {
  return node.allocatable.covers(job.need) && !find_misfit(job, node);
}

bool has_runtime_selector(const Fleet& fleet, const SchedulingKey& key) {
  if (key.runtime_class.empty()) return false;
  return std::ranges::any_of(fleet.clusters(), [&](const auto& entry) {
    const auto& shape = entry.second->shape;
    const RuntimeClass* runtime = shape ? shape->find_runtime_class(key.runtime_class) : nullptr;
    return runtime != nullptr && !runtime->node_selector.empty();
  });
}

// Lists whichever of a group's nodes are the fewer: those that suit the job, or the others.
NodeSet select_by_scan(NodeDb& pool, const Requirements& job) {
  NodeSet set;
  for (auto& [signature, group] : pool.groups()) {
    std::vector<Node*> suitable;
    std::vector<Node*> others;
    for (Node* node : group.nodes) (suits(job, *node) ? suitable : others).push_back(node);
    if (suitable.size() > others.size()) {
      set.groups.push_back(&group);
      set.excluded.insert(set.excluded.end(), others.begin(), others.end());
    } else {
      set.included.insert(set.included.end(), suitable.begin(), suitable.end());
    }
  }
  std::ranges::sort(set.groups, {}, &NodeGroup::id);
  std::ranges::sort(set.included, {}, &Node::id);
  std::ranges::sort(set.excluded, {}, &Node::id);
  return set;
}

}  // namespace

void append_labels(const SchedulingKey& key, std::vector<std::string>& labels) {
  for (const auto& [label, value] : key.node_selector) labels.push_back(label);
  for (const PreferredTerm& preferred : key.preferences) {
    for (const Expression& expression : preferred.term.on_labels) labels.push_back(expression.key);
  }
  if (!key.affinity) return;
  for (const AffinityTerm& term : *key.affinity) {
    for (const Expression& expression : term.on_labels) labels.push_back(expression.key);
  }
}

bool needs_scan(const Fleet& fleet, const Requirements& job) {
  const auto is_untracked = [&](std::string_view label) {
    return fleet.labels().tracking(label) == Tracking::none;
  };
  const auto is_beyond_groups = [&](const Expression& expression) {
    const bool compares = expression.op == Operator::greater || expression.op == Operator::less;
    return is_untracked(expression.key) ||
           (compares && fleet.labels().tracking(expression.key) == Tracking::fine);
  };
  const auto has_such = [&](const AffinityTerm& term) {
    return std::ranges::any_of(term.on_labels, is_beyond_groups);
  };
  return (!job.uniformity_label.empty() && is_untracked(job.uniformity_label)) ||
         has_runtime_selector(fleet, job.key) ||
         std::ranges::any_of(job.key.node_selector,
                             [&](const auto& entry) { return is_untracked(entry.first); }) ||
         (job.key.affinity && std::ranges::any_of(*job.key.affinity, has_such));
}

NodeSet select(const Fleet& fleet, NodeDb& pool, const Requirements& job) {
  if (needs_scan(fleet, job)) return select_by_scan(pool, job);
  const NamedNodes named(fleet, pool, job);
  NodeSet set;
  for (auto& [signature, group] : pool.groups()) {
    const Node* speaker = named.speaker_for(group);
    if (speaker != nullptr && !find_misfit(job, *speaker) && group.has_node_for(job.need)) {
      set.groups.push_back(&group);
    }
  }
  std::ranges::sort(set.groups, {}, &NodeGroup::id);
  for (Node* node : named.nodes()) {
    const bool is_suitable = suits(job, *node);
    if (is_suitable != set.contains(*node)) {
      (is_suitable ? set.included : set.excluded).push_back(node);
    }
  }
  // A group may owe its place to the size of an excluded node.
  if (!set.excluded.empty() &&
      !set.any_of([&](const Node& node) { return node.allocatable.covers(job.need); })) {
    return {};
  }
  return set;
}

NodeSet select_among(std::vector<Node*> nodes, const Requirements& job) {
  std::erase_if(nodes, [&](const Node* node) { return !suits(job, *node); });
  std::ranges::sort(nodes, {}, &Node::id);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return {.included = std::move(nodes)};
}

NearestMiss find_nearest_miss(const Fleet& fleet, NodeDb& pool, const Requirements& job) {
  NearestMiss nearest;
  NearestMiss large_enough{.is_among_larger = true};
  const auto consider = [&](const Node& node, const Amounts& most, bool has_size) {
    ++nearest.nodes_seen;
    const Misfit misfit = find_misfit(job, node).value_or(Misfit{MisfitKind::too_small});
    const auto keep_if_nearer = [&](NearestMiss& miss) {
      if (miss.node != nullptr && misfit.kind <= miss.misfit.kind) return;
      miss.node = &node;
      miss.misfit = misfit;
    };
    keep_if_nearer(nearest);
    if (misfit.kind == MisfitKind::too_small) {
      nearest.largest.raise_to(most);
    } else if (has_size && misfit.kind >= MisfitKind::taint) {
      keep_if_nearer(large_enough);
    }
  };
  const bool is_by_group = !needs_scan(fleet, job) && NamedNodes(fleet, pool, job).nodes().empty();
  for (auto& [signature, group] : pool.groups()) {
    if (is_by_group) {
      consider(*group.nodes.front(), group.size_bounds().most, group.has_node_for(job.need));
      continue;
    }
    for (const Node* node : group.nodes) {
      consider(*node, node->allocatable, node->allocatable.covers(job.need));
    }
  }
  // That the pool's other nodes are too small is no news to a job that a taint keeps off its GPUs.
  if (nearest.misfit.kind != MisfitKind::too_small || large_enough.node == nullptr) return nearest;
  large_enough.nodes_seen = nearest.nodes_seen;
  return large_enough;
}

}  // namespace berth::nodedb
