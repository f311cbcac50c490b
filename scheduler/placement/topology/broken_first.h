#pragma once

#include "scheduler/placement/members.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// For a job or gang that asks nothing of the topology. Trades the idle nodes that it was given for
// their like in the domains that are most broken already, which leaves whole domains whole.
void move_to_broken_domains(const Members& members, Bindings& bindings, WorkMeter& work);

}  // namespace berth::scheduler
