#include "scheduler/state/capacity/templates.h"

#include "model/node_template.h"
#include "model/text.h"

namespace berth::scheduler {
namespace {

Node sample_of(const NodeShape& shape, nodedb::ResourceSlots& slots, Cluster& cluster) {
  Node sample{.cluster = &cluster, .shape = &shape};
  for (const auto& [name, amount] : shape.allocatable) {
    sample.allocatable.set(slots.add(name), std::min(amount, nodedb::boundless));
  }
  if (sample.allocatable[nodedb::pods_slot] == 0) {
    sample.allocatable.set(nodedb::pods_slot, nodedb::boundless);
  }
  if (const std::string* mebibytes = sample.label(gpu_memory_label)) {
    sample.gpu_memory = Amount{to_number<std::uint32_t>(*mebibytes).value_or(0)} << 20;
  }
  return sample;
}

}  // namespace

bool Templates::follow(nodedb::Fleet& fleet, Cluster& cluster) {
  const bool has_some = cluster.shape != nullptr && !cluster.shape->node_templates.empty();
  const auto earlier = by_cluster_.extract(cluster.name);
  if (!has_some && !earlier) return false;
  if (earlier) {
    for (Template* each : earlier.mapped()) {
      each->is_offered = false;
      each->nodes.clear();
    }
  }
  for (std::size_t index = 0; has_some && index < cluster.shape->node_templates.size(); ++index) {
    const NodeTemplate& spec = cluster.shape->node_templates[index];
    Template& made = entry(cluster, spec.node.name);
    made.spec = spec;
    made.is_offered = true;
    made.sample = sample_of(made.spec.node, fleet.slots(), cluster);
    for (auto& [name, node] : cluster.nodes) {
      if (node.shape != nullptr && belongs_to(*node.shape, spec)) made.nodes.push_back(&node);
    }
    by_cluster_[cluster.name].push_back(&made);
  }
  offered_.clear();
  for (const auto& [name, own] : by_cluster_)
    offered_.insert(offered_.end(), own.begin(), own.end());
  return true;
}

Template& Templates::entry(const Cluster& cluster, const std::string& name) {
  for (Template& known : all_) {
    if (known.sample.cluster == &cluster && known.name() == name) return known;
  }
  return all_.emplace_back(Template{.id = static_cast<std::uint32_t>(all_.size())});
}

}  // namespace berth::scheduler
