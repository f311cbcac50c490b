#pragma once

#include <memory>
#include <optional>

#include "scheduler/placement/pool_option.h"
#include "scheduler/placement/scoring/cheapest_room.h"
#include "scheduler/state/by_id.h"
#include "scheduler/state/capacity/capacity.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// Chooses among the nodes that have room. It never decides whether a job fits.
//
// The job's own preferences come first, and then nodes that are not suspected of being sick. Then,
// by the default score, a job without GPUs takes a node without any, and other choices go by each
// pool's `GpuPrices`. Best fit settles all the rest.
class Scorer {
 public:
  Scorer(const Capacity& capacity, WorkMeter& work) : capacity_(capacity), work_(work) {}

  // Tell it of real jobs alone: one that joins the line with these groups, or a restored run.
  void learn(const PoolOption& option, const GroupIds& groups);
  void recall(const Pool& pool, const Need& need);
  // Renews the prices that are due. Within a round only a flood of jobs does, so a dry run of a few
  // meets the prices that their submission would.
  void catch_up();

  // For a job that runs alone. Nothing only if no node that the filter accepts has room. With
  // Access::reserved, only nodes that withhold room count.
  [[nodiscard]] std::optional<Binding> pick(const PoolOption& option, nodedb::Access access,
                                            const NodeFilter& filter) const;
  // The order in which a gang fills the nodes that it is offered. It is strict and total.
  [[nodiscard]] bool goes_before(const PoolOption& option, const Node& a, const Node& b,
                                 nodedb::Access access) const;
  // Thousandths of a GPU that are free on the node, but of no use to any of its pool's recent jobs.
  [[nodiscard]] Amount unusable_gpus(const Node& node) const;

 private:
  struct Lessons {
    JobMix mix;
    GpuPrices prices;
    // Counts of jobs.
    std::uint64_t seen = 0;
    std::uint64_t due_at = 1;
    std::uint64_t seen_before_round = 0;
  };

  [[nodiscard]] bool keeps_gpus_usable() const {
    return capacity_.config().placement_score == PlacementScore::keep_gpus_usable;
  }
  void add(const Pool& pool, const Need& need, std::uint32_t pods, const GroupIds& groups,
           std::uint32_t groups_known);
  void renew_if_due(const Pool& pool);
  [[nodiscard]] std::optional<Binding> pick(const Pool& host, const RoomQuery& query) const;
  [[nodiscard]] std::optional<Binding> pick_by_score(const Pool& host,
                                                     const RoomQuery& query) const;

  const Capacity& capacity_;
  WorkMeter& work_;
  ById<Lessons> pools_;
  // Those that have seen jobs since `catch_up`.
  std::vector<const Pool*> taught_;
};

}  // namespace berth::scheduler
