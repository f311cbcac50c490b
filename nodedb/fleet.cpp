#include "nodedb/fleet.h"

#include <utility>

namespace berth::nodedb {
namespace {

Amounts bounded(Amounts amounts) {
  for (Slot slot = 0; slot < amounts.size(); ++slot) {
    amounts.set(slot, std::min(amounts[slot], boundless));
  }
  return amounts;
}

bool same_rules(const ExecutorShape* a, const ExecutorShape* b) {
  return a != nullptr && b != nullptr && a->minimum_job_size == b->minimum_job_size &&
         a->namespaces == b->namespaces && a->max_pod_sets == b->max_pod_sets;
}

}  // namespace

Cluster& Fleet::cluster(std::string_view name) {
  if (Cluster* known = find_cluster(name)) return *known;
  Cluster& cluster = clusters_.emplace_back();
  cluster.id = static_cast<std::uint32_t>(clusters_.size() - 1);
  cluster.name = name;
  clusters_by_name_.emplace(name, &cluster);
  return cluster;
}

NodeDb& Fleet::pool(std::string_view name) {
  if (const auto known = pools_by_name_.find(name); known != pools_by_name_.end()) {
    return *known->second;
  }
  NodeDb& pool = pools_.emplace_back(static_cast<std::uint32_t>(pools_.size()), std::string(name));
  pools_by_name_.emplace(name, &pool);
  return pool;
}

Node& Fleet::node(Cluster& cluster, std::string_view name) {
  const auto [entry, is_new] = cluster.nodes.try_emplace(std::string(name));
  Node& node = entry->second;
  if (is_new) {
    node.id = nodes_made_++;
    node.cluster = &cluster;
    node.name = name;
  }
  return node;
}

Cluster* Fleet::find_cluster(std::string_view name) const {
  const auto found = clusters_by_name_.find(name);
  return found == clusters_by_name_.end() ? nullptr : found->second;
}

Node* Fleet::find_node(const NodeAddress& address) const {
  Cluster* cluster = find_cluster(address.executor);
  if (cluster == nullptr) return nullptr;
  const auto found = cluster->nodes.find(address.node);
  return found == cluster->nodes.end() ? nullptr : &found->second;
}

FleetChange Fleet::update(Cluster& cluster, std::shared_ptr<const ExecutorShape> shape,
                          std::shared_ptr<const NodeConditions> conditions) {
  FleetChange change;
  if (shape != cluster.shape) {
    update_shapes(cluster, shape.get(), change);
    if (!change.reshaped.empty() || !change.gone.empty() ||
        !same_rules(shape.get(), cluster.shape.get())) {
      ++layout_;
    }
    cluster.shape = std::move(shape);
    if (labels_.reclassify()) regroup();
  }
  const auto earlier = std::exchange(cluster.conditions, std::move(conditions));
  for (Node* node : change.reshaped) update_condition(*node, change);
  if (earlier == cluster.conditions) return change;
  for (const NodeConditions* entries : {earlier.get(), cluster.conditions.get()}) {
    if (entries == nullptr) continue;
    for (const auto& [name, condition] : *entries) {
      const auto found = cluster.nodes.find(name);
      if (found != cluster.nodes.end()) update_condition(found->second, change);
    }
  }
  return change;
}

void Fleet::update_shapes(Cluster& cluster, const ExecutorShape* shape, FleetChange& change) {
  absl::flat_hash_set<const Node*> reported;
  for (std::size_t index = 0; shape != nullptr && index < shape->nodes.size(); ++index) {
    const NodeShape& node_shape = shape->nodes[index];
    Node& known = node(cluster, node_shape.name);
    if (!reported.insert(&known).second) continue;
    if (known.shape != nullptr && *known.shape == node_shape) {
      known.shape = &node_shape;
      continue;
    }
    if (known.shape != nullptr) detach(known);
    attach(known, node_shape);
    change.reshaped.push_back(&known);
  }
  for (auto& [name, known] : cluster.nodes) {
    if (known.shape == nullptr || reported.contains(&known)) continue;
    detach(known);
    change.gone.push_back(&known);
  }
}

void Fleet::update_condition(Node& node, FleetChange& change) {
  static const NodeCondition healthy;
  const NodeCondition* condition = &healthy;
  if (const NodeConditions* conditions = node.cluster->conditions.get()) {
    const auto found = conditions->find(node.name);
    if (found != conditions->end()) condition = &found->second;
  }
  const Amounts foreign = bounded(slots_.to_dense(condition->foreign_use));
  if (node.unschedulable == condition->unschedulable && node.foreign.covers(foreign) &&
      foreign.covers(node.foreign)) {
    return;
  }
  NodeDb::edit(node, [&](Node& edited) {
    edited.foreign = foreign;
    edited.unschedulable = condition->unschedulable;
  });
  change.in_new_condition.push_back(&node);
}

void Fleet::forget(Node& gone) {
  BERTH_CHECK(gone.shape == nullptr && gone.runs.empty());
  auto& nodes = gone.cluster->nodes;
  nodes.erase(nodes.find(gone.name));
}

void Fleet::set_silent(Cluster& cluster, bool silent) {
  if (std::exchange(cluster.silent, silent) != silent) ++layout_;
}

template <typename Visitor>
void Fleet::for_each_node(const Visitor& visit) {
  for (Cluster& cluster : clusters_) {
    for (auto& [name, node] : cluster.nodes) {
      if (node.shape != nullptr) visit(node);
    }
  }
}

void Fleet::distinguish(const std::string& label) {
  if (!labels_.is_new(label)) return;
  labels_.track(label);
  for_each_node([&](Node& node) { labels_.add_value(label, node); });
  labels_.reclassify();
  regroup();
}

void Fleet::attach(Node& node, const NodeShape& shape) {
  for (const auto& [resource, amount] : shape.allocatable) slots_.add(resource);
  node.shape = &shape;
  node.allocatable = bounded(slots_.to_dense(shape.allocatable));
  if (node.allocatable[pods_slot] == 0) node.allocatable.set(pods_slot, boundless);
  labels_.add(node);
  pool(shape.pool).add(node, signature(node));
}

void Fleet::detach(Node& node) {
  node.group->pool->remove(node);
  labels_.remove(node);
  node.shape = nullptr;
}

void Fleet::regroup() {
  for_each_node([&](Node& node) {
    NodeDb& pool = *node.group->pool;
    pool.remove(node);
    pool.add(node, signature(node));
  });
  ++layout_;
}

std::string Fleet::signature(const Node& node) const {
  std::string signature;
  append_field(signature, node.cluster->name);
  for (Slot slot = 0; slot < node.allocatable.size(); ++slot) {
    signature += node.allocatable[slot] > 0 ? 'r' : '_';
  }
  for (const Taint& taint : node.shape->taints) {
    if (taint.effect == TaintEffect::prefer_no_schedule) continue;
    signature += taint.effect == TaintEffect::no_execute ? 'x' : 's';
    append_field(signature, taint.key);
    append_field(signature, taint.value);
  }
  labels_.append_signature(node, signature);
  return signature;
}

}  // namespace berth::nodedb
