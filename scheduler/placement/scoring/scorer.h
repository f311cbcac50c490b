#pragma once

#include <functional>
#include <optional>

#include "scheduler/placement/pool_option.h"
#include "scheduler/state/capacity.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// Chooses among the nodes that have room. It never decides whether a job fits.
class Scorer {
 public:
  using ClusterFilter = std::function<bool(const Cluster&)>;

  Scorer(const Capacity& capacity, WorkMeter& work) : capacity_(capacity), work_(work) {}

  // For a job that runs alone. Nothing only if no node of an accepted cluster has room. With
  // Access::reserved, only nodes that withhold room count.
  [[nodiscard]] std::optional<Binding> pick(const PoolOption& option, nodedb::Access access,
                                            const ClusterFilter& accepts) const;
  // The order in which a gang fills the nodes that it is offered. It is strict and total.
  [[nodiscard]] bool goes_before(const PoolOption& option, const Node& a, const Node& b,
                                 nodedb::Access access) const;
  // Thousandths of a GPU that are free on the node, but of no use to any of its pool's recent jobs.
  [[nodiscard]] Amount unusable_gpus(const Node& node) const;

 private:
  const Capacity& capacity_;
  WorkMeter& work_;
};

}  // namespace berth::scheduler
