#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/constraints.h"
#include "model/node.h"
#include "model/resources.h"

namespace berth {

// All that decides where a job can run, apart from its queue. Jobs with equal keys are
// interchangeable to the scheduler. A key never changes: new requirements make a new key.
struct SchedulingKey {
  // The effective request, without the pod slot that every job takes.
  ResourceList request;
  Labels node_selector;
  // Absent matches every node. Otherwise a node must match one of the terms.
  std::optional<std::vector<AffinityTerm>> affinity;
  std::vector<Toleration> tolerations;
  std::string priority_class;
  std::string pod_namespace;
  // From the annotations berth/pools and berth/clusters. Empty allows all.
  std::vector<std::string> pools;
  std::vector<std::string> clusters;
  // Nodes on which earlier attempts failed. An address without a node covers its cluster.
  std::vector<NodeAddress> avoided_nodes;
  // The part of the memory request that retry policies added to the submitted spec.
  Amount added_memory = 0;
  std::string runtime_class;
  // The pod gives its class's overhead itself, so `request` has it already.
  bool states_overhead = false;
  // From preemptionPolicy: Never.
  bool never_preempts = false;
  // Bytes of one GPU's memory, for a job whose request has no GPU. The part of a GPU that this is
  // depends on the node, so only the key of a run has it in `request`.
  Amount gpu_memory = 0;
  std::vector<PreferredTerm> preferences;
  // The same for all members of a gang.
  TopologyRequest topology;
  Spreading spreading;

  bool operator==(const SchedulingKey&) const = default;
};

using KeyPtr = std::shared_ptr<const SchedulingKey>;

// Sorts the lists whose order means nothing and drops repeats, so that equal needs give equal keys.
void normalize(SchedulingKey& key);

// Hash and equality by value, for tables that are keyed by a key or by a pointer to one.
struct KeyHash {
  using is_transparent = void;
  std::size_t operator()(const SchedulingKey& key) const;
  std::size_t operator()(const KeyPtr& key) const { return (*this)(*key); }
};

struct KeyEqual {
  using is_transparent = void;
  bool operator()(const KeyPtr& a, const KeyPtr& b) const { return a == b || *a == *b; }
  bool operator()(const KeyPtr& a, const SchedulingKey& b) const { return *a == b; }
  bool operator()(const SchedulingKey& a, const KeyPtr& b) const { return a == *b; }
  bool operator()(const SchedulingKey& a, const SchedulingKey& b) const { return a == b; }
};

}  // namespace berth
