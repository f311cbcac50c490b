#pragma once

#include "scheduler/placement/packing.h"

namespace berth::scheduler {

// Packs a gang whose segments must each be in one domain, and prefers the nodes in their order.
// Exact for members that are alike. For others it is a search, which may give up.
[[nodiscard]] Packing pack_segments(const Members& members, std::span<NodeRoom* const> nodes,
                                    Work allowance, WorkMeter& work);

}  // namespace berth::scheduler
