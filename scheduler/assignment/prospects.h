#pragma once

#include <optional>

#include "nodedb/feasibility.h"
#include "scheduler/assignment/verdict.h"
#include "scheduler/state/capacity/capacity.h"
#include "scheduler/state/work_meter.h"

// What a pool's node templates could do for some pods.

namespace berth::scheduler {

// Fills in the pool's prospects, and raises its fit by them.
void add_prospects(const Capacity& capacity, const Verdict& verdict, PoolVerdict& here,
                   WorkMeter& work);

// What one member of that kind needs of a template's node.
[[nodiscard]] Need need_on_template(const Capacity& capacity, const Verdict& verdict,
                                    std::size_t kind);

// Why a new node would not suit such a member. Where it will stand in the topology is known only
// as far as the template's labels say.
[[nodiscard]] std::optional<nodedb::Misfit> find_template_misfit(const Verdict& verdict,
                                                                 std::size_t kind, const Need& need,
                                                                 const Template& source);

}  // namespace berth::scheduler
