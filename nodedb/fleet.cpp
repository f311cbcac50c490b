#include "nodedb/fleet.h"

#include <utility>

#include "model/text.h"

namespace berth::nodedb {
namespace {

// Checking a verdict against more changed nodes than this costs more than making it again.
constexpr std::size_t most_listed_changes = 16;

Amounts bounded(Amounts amounts) {
  for (Slot slot = 0; slot < amounts.size(); ++slot) {
    amounts.set(slot, std::min(amounts[slot], boundless));
  }
  return amounts;
}

bool same_rules(const ExecutorShape* a, const ExecutorShape* b) {
  return a != nullptr && b != nullptr && a->minimum_job_size == b->minimum_job_size &&
         a->namespaces == b->namespaces && a->max_pod_sets == b->max_pod_sets &&
         a->runtime_classes == b->runtime_classes && a->node_templates == b->node_templates;
}

Amount gpu_memory_of(const NodeShape& shape) {
  const auto label = shape.labels.find(gpu_memory_label);
  if (label == shape.labels.end()) return 0;
  return Amount{to_number<std::uint32_t>(label->second).value_or(0)} << 20;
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
  NodeDb& pool =
      pools_.emplace_back(static_cast<std::uint32_t>(pools_.size()), std::string(name), levels_);
  pools_by_name_.emplace(name, &pool);
  return pool;
}

Node& Fleet::node(Cluster& cluster, std::string_view name) {
  Node& node = find_or_make(cluster, name);
  if (node.shape == nullptr) gone_.push_back({cluster.name, node.name});
  return node;
}

Node& Fleet::find_or_make(Cluster& cluster, std::string_view name) {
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
    if (!same_rules(shape.get(), cluster.shape.get())) record_change_of_all();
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
    Node& known = find_or_make(cluster, node_shape.name);
    if (!reported.insert(&known).second) continue;
    if (known.shape != nullptr && *known.shape == node_shape) {
      known.shape = &node_shape;
      continue;
    }
    reshape(known, node_shape);
    change.reshaped.push_back(&known);
  }
  for (auto& [name, known] : cluster.nodes) {
    if (known.shape == nullptr || reported.contains(&known)) continue;
    detach(known);
    change.gone.push_back(&known);
    gone_.push_back({cluster.name, name});
  }
}

void Fleet::reshape(Node& node, const NodeShape& shape) {
  const NodeShape* before = node.shape;
  const auto stays_in = [&](const TopologyDomain* domain) {
    const auto label = shape.labels.find(domain->level());
    return label == shape.labels.end() ? !domain->is_labelled() : label->second == domain->value();
  };
  if (before != nullptr && before->pool == shape.pool && before->allocatable == shape.allocatable &&
      before->taints == shape.taints && before->gpu_sharing == shape.gpu_sharing &&
      node.gpu_memory == gpu_memory_of(shape) && std::ranges::all_of(node.domains, stays_in)) {
    labels_.remove(node);
    node.shape = &shape;
    labels_.add(node);
    if (signature(node) == node.group->signature) {
      return record_change(node, differs_in_watched_label(before->labels, shape.labels));
    }
  }
  if (before != nullptr) detach(node);
  attach(node, shape);
}

void Fleet::update_condition(Node& node, FleetChange& change) {
  static const NodeCondition healthy;
  const NodeCondition* condition = &healthy;
  if (const NodeConditions* conditions = node.cluster->conditions.get()) {
    const auto found = conditions->find(node.name);
    if (found != conditions->end()) condition = &found->second;
  }
  Amounts foreign = bounded(slots_.to_dense(condition->foreign_use));
  if (const Amount allowed = node.restraint.most_runs * one_pod; allowed > 0) {
    foreign.set(pods_slot, std::max(foreign[pods_slot], node.allocatable[pods_slot] - allowed));
  }
  if (node.unschedulable == condition->unschedulable && node.foreign == foreign) return;
  NodeDb::edit(node, [&](Node& edited) {
    edited.foreign = foreign;
    edited.unschedulable = condition->unschedulable;
  });
  change.in_new_condition.push_back(&node);
}

void Fleet::restrain(Node& node, Restraint restraint) {
  NodeDb::edit(node, [&](Node& edited) { edited.restraint = std::move(restraint); });
  FleetChange unheeded;
  update_condition(node, unheeded);
}

void Fleet::set_closures(Node& node, Closures closures, Time closes_at) {
  if (node.closures.id() == closures.id() && node.closes_at == closes_at) return;
  node.closures = std::move(closures);
  node.closes_at = closes_at;
  NodeDb& nodes = *node.group->pool;
  nodes.remove(node);
  nodes.add(node, signature(node));
  record_change(node, /*is_watched=*/true);
}

void Fleet::set_silent(Cluster& cluster, bool silent) {
  if (std::exchange(cluster.silent, silent) != silent) record_change_of_all();
}

void Fleet::collect_garbage() {
  std::size_t freed = 0;
  for (NodeDb& pool : pools_) freed += pool.free_empty_groups();
  std::erase_if(gone_, [&](const NodeAddress& address) {
    const Node* node = find_node(address);
    if (node == nullptr || node->shape != nullptr) return true;
    if (!node->runs.empty()) return false;
    freed += node->cluster->nodes.erase(address.node);
    return true;
  });
  if (freed == 0) return;
  ++revision_;
  changed_.clear();
}

std::optional<std::span<const Node* const>> Fleet::changed_since(Revision earlier) const {
  if (revision_ - earlier > changed_.size()) return std::nullopt;
  return std::span(changed_).last(revision_ - earlier);
}

void Fleet::record_change(const Node& node, bool is_watched) {
  if (changed_.size() == most_listed_changes) changed_.erase(changed_.begin());
  changed_.push_back(&node);
  ++revision_;
  if (is_watched) reshaped_revision_ = watched_revision_ = revision_;
}

void Fleet::record_change_of_all() {
  changed_.clear();
  reshaped_revision_ = watched_revision_ = ++revision_;
}

void Fleet::attach(Node& node, const NodeShape& shape) {
  const std::size_t resources = slots_.names().size();
  for (const auto& [resource, amount] : shape.allocatable) slots_.add(resource);
  node.shape = &shape;
  node.allocatable = bounded(slots_.to_dense(shape.allocatable));
  if (node.allocatable[pods_slot] == 0) node.allocatable.set(pods_slot, boundless);
  node.gpu_memory = gpu_memory_of(shape);
  labels_.add(node);
  NodeDb& nodes = pool(shape.pool);
  nodes.add(node, signature(node));
  record_change(node, /*is_watched=*/true);
  count_gpu_memory(node, 1);
  if (nodes.size() == 1 || slots_.names().size() > resources) record_change_of_all();
}

// What a job counts for may depend on them.
void Fleet::count_gpu_memory(const Node& node, int sign) {
  if (node.gpu_memory == 0 || node.shape->gpu_sharing == GpuSharing::none) return;
  const std::size_t sizes = gpu_memories_.size();
  gpu_memories_[node.gpu_memory] += sign;
  if (gpu_memories_[node.gpu_memory] == 0) gpu_memories_.erase(node.gpu_memory);
  if (gpu_memories_.size() != sizes) record_change_of_all();
}

void Fleet::detach(Node& node) {
  NodeDb& nodes = *node.group->pool;
  nodes.remove(node);
  labels_.remove(node);
  count_gpu_memory(node, -1);
  node.shape = nullptr;
  record_change(node, /*is_watched=*/true);
  if (nodes.size() == 0) record_change_of_all();
}

}  // namespace berth::nodedb
