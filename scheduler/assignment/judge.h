#pragma once

#include "nodedb/feasibility.h"
#include "scheduler/assignment/verdict.h"
#include "scheduler/sharing/caps.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// Makes verdicts. It keeps nothing, and changes nothing of the fleet.
class Judge {
 public:
  Judge(const Capacity& capacity, JobClasses& classes, const Caps& caps, WorkMeter& work)
      : capacity_(capacity), classes_(classes), caps_(caps), work_(work) {}

  [[nodiscard]] Verdict make(const PodGroup& group) const;
  // Whether a verdict that was true of an earlier revision still is, going by the few nodes that
  // have changed. False also if that cannot be told cheaply.
  [[nodiscard]] bool still_holds(const Verdict& verdict, nodedb::Fleet::Revision since) const;

 private:
  [[nodiscard]] Verdict make(const PodGroup& group, bool avoid_tried_nodes) const;
  // Whatever its nodes are.
  [[nodiscard]] bool admits(const Verdict& verdict, const Pool& pool) const;
  [[nodiscard]] PoolVerdict judge_pool(const Verdict& verdict, const Pool& pool,
                                       bool avoid_tried_nodes, Work began_at) const;
  [[nodiscard]] Fit fit_on_empty_nodes(PoolOption& option, Work allowance) const;
  [[nodiscard]] bool still_holds(const Verdict& verdict, const PoolVerdict& here,
                                 std::span<const Node* const> changed) const;

  const Capacity& capacity_;
  JobClasses& classes_;
  const Caps& caps_;
  WorkMeter& work_;
};

// Whether the annotation berth/pools of every member allows the pool.
[[nodiscard]] bool allows_pool(const PodGroup& group, const Pool& pool);

}  // namespace berth::scheduler
