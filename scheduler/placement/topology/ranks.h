#pragma once

#include "scheduler/placement/members.h"

namespace berth::scheduler {

// Swaps places among members that are alike, so that neighbouring ranks share domains. The walk
// through the topology starts where rank 0 is.
[[nodiscard]] Bindings order_by_topology(const Members& members, const Bindings& bindings);

}  // namespace berth::scheduler
