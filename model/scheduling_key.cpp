#include "model/scheduling_key.h"

#include <algorithm>

#include <absl/hash/hash.h>

namespace berth {
namespace {

template <typename T>
void sort_distinct(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

void normalize_expressions(std::vector<Expression>& expressions) {
  for (Expression& expression : expressions) sort_distinct(expression.values);
  sort_distinct(expressions);
}

std::size_t hash_with(std::size_t hash, const AffinityTerm& term) {
  for (const auto* expressions : {&term.on_labels, &term.on_name}) {
    for (const Expression& expression : *expressions) {
      hash = absl::HashOf(hash, expression.key, expression.op, expression.values);
    }
  }
  return hash;
}

}  // namespace

void normalize(SchedulingKey& key) {
  if (key.affinity) {
    for (AffinityTerm& term : *key.affinity) {
      normalize_expressions(term.on_labels);
      normalize_expressions(term.on_name);
    }
    sort_distinct(*key.affinity);
  }
  for (PreferredTerm& preferred : key.preferences) {
    normalize_expressions(preferred.term.on_labels);
    normalize_expressions(preferred.term.on_name);
  }
  // A repeated term counts twice.
  std::ranges::sort(key.preferences);
  sort_distinct(key.spreading.avoids);
  sort_distinct(key.spreading.matches);
  sort_distinct(key.tolerations);
  sort_distinct(key.pools);
  sort_distinct(key.clusters);
  sort_distinct(key.avoided_nodes);
}

std::size_t KeyHash::operator()(const SchedulingKey& key) const {
  std::size_t hash =
      absl::HashOf(key.request, key.node_selector, key.affinity.has_value(), key.priority_class,
                   key.pod_namespace, key.pools, key.clusters, key.runtime_class);
  for (const Toleration& toleration : key.tolerations) {
    hash = absl::HashOf(hash, toleration.key, toleration.value);
  }
  for (const NodeAddress& address : key.avoided_nodes) hash = absl::HashOf(hash, address.node);
  if (key.gpu_memory != 0 || !key.topology.empty() || key.spreading != Spreading()) {
    const TopologyRequest& topology = key.topology;
    hash = absl::HashOf(hash, key.gpu_memory, topology.required, topology.preferred,
                        topology.wait_seconds, topology.segment_size, key.spreading.avoids,
                        key.spreading.matches);
  }
  for (const PreferredTerm& preferred : key.preferences) {
    hash = hash_with(absl::HashOf(hash, preferred.weight), preferred.term);
  }
  if (!key.affinity) return hash;
  for (const AffinityTerm& term : *key.affinity) hash = hash_with(hash, term);
  return hash;
}

}  // namespace berth
