#include "nodedb/feasibility.h"

#include "nodedb/topology.h"

namespace berth::nodedb {
namespace {

bool allows(const std::vector<std::string>& allowed, const std::string& name) {
  return allowed.empty() || std::ranges::find(allowed, name) != allowed.end();
}

bool meets_term(const AffinityTerm& term, const Node& node) {
  const auto label_matches = [&](const Expression& e) { return matches(e, node.label(e.key)); };
  const auto name_matches = [&](const Expression& e) { return matches(e, &node.name); };
  return (!term.on_labels.empty() || !term.on_name.empty()) &&
         std::ranges::all_of(term.on_labels, label_matches) &&
         std::ranges::all_of(term.on_name, name_matches);
}

// The label that the node lacks, or has with another value.
const std::string* find_unmet(const Labels& selector, const Node& node) {
  for (const auto& [label, wanted] : selector) {
    const std::string* value = node.label(label);
    if (value == nullptr || *value != wanted) return &label;
  }
  return nullptr;
}

bool is_tolerated(const Taint& taint, const Requirements& job, const RuntimeClass* runtime) {
  const auto covers = [&](const Toleration& toleration) { return tolerates(toleration, taint); };
  return std::ranges::any_of(job.key.tolerations, covers) ||
         std::ranges::any_of(job.extra_tolerations, covers) ||
         (runtime != nullptr && std::ranges::any_of(runtime->tolerations, covers));
}

bool was_tried(const SchedulingKey& key, const Node& node) {
  return std::ranges::any_of(key.avoided_nodes, [&](const NodeAddress& address) {
    return (address.node.empty() || address.node == node.name) &&
           address.executor == node.cluster->name;
  });
}

bool is_on_level(const Node& node, const std::string& level) {
  return std::ranges::any_of(node.domains, [&](const TopologyDomain* domain) {
    return domain->level() == level && domain->is_labelled();
  });
}

// A node without GPUs is only too small.
std::optional<Misfit> find_gpu_misfit(const SchedulingKey& key, const Node& node) {
  if (node.allocatable[gpu_slot] == 0 || !shares_gpu(key)) return std::nullopt;
  if (node.shape->gpu_sharing == GpuSharing::none) return Misfit{MisfitKind::cannot_share_gpus};
  if (key.gpu_memory > node.gpu_memory) return Misfit{MisfitKind::too_little_gpu_memory};
  return std::nullopt;
}

}  // namespace

std::optional<Misfit> find_misfit(const Requirements& job, const Node& node) {
  const SchedulingKey& key = job.key;
  const ExecutorShape& executor = *node.cluster->shape;
  if (!allows(key.clusters, executor.name)) return Misfit{MisfitKind::other_cluster};
  if (!allows(executor.namespaces, key.pod_namespace)) {
    return Misfit{MisfitKind::namespace_not_served};
  }
  const RuntimeClass* runtime = executor.find_runtime_class(key.runtime_class);
  if (runtime == nullptr && !key.runtime_class.empty() && executor.runtime_classes) {
    return Misfit{MisfitKind::no_runtime_class};
  }
  if (const std::string* label = find_unmet(key.node_selector, node)) {
    return Misfit{MisfitKind::selector, *label};
  }
  const auto met = [&](const AffinityTerm& term) { return meets_term(term, node); };
  if (key.affinity && std::ranges::none_of(*key.affinity, met)) return Misfit{MisfitKind::affinity};
  if (const auto* label = runtime != nullptr ? find_unmet(runtime->node_selector, node) : nullptr) {
    return Misfit{MisfitKind::runtime_selector, *label};
  }
  if (!job.uniformity_label.empty() && node.label(job.uniformity_label) == nullptr) {
    return Misfit{MisfitKind::no_uniformity_label, job.uniformity_label};
  }
  for (const std::string* level : {&key.topology.required, &key.topology.segment_level}) {
    if (!level->empty() && !is_on_level(node, *level)) {
      return Misfit{MisfitKind::no_topology_level, *level};
    }
  }
  for (const Taint& taint : node.shape->taints) {
    if (taint.effect != TaintEffect::prefer_no_schedule && !is_tolerated(taint, job, runtime)) {
      return Misfit{MisfitKind::taint, taint.key};
    }
  }
  if (const std::optional<Misfit> misfit = find_gpu_misfit(key, node)) return misfit;
  if (job.avoid_tried_nodes && was_tried(key, node)) return Misfit{MisfitKind::tried_before};
  for (const auto& [resource, minimum] : executor.minimum_job_size) {
    if (key.request.get(resource) < minimum) {
      return Misfit{MisfitKind::below_minimum_size, resource};
    }
  }
  if (executor.max_pod_sets != 0 && job.gang_size > executor.max_pod_sets) {
    return Misfit{MisfitKind::gang_too_large};
  }
  return std::nullopt;
}

std::size_t count_soft_taints(const Requirements& job, const Node& node) {
  return std::ranges::count_if(node.shape->taints, [&](const Taint& taint) {
    return taint.effect == TaintEffect::prefer_no_schedule &&
           !is_tolerated(taint, job,
                         node.cluster->shape->find_runtime_class(job.key.runtime_class));
  });
}

}  // namespace berth::nodedb
