#pragma once

#include <functional>
#include <vector>

#include "scheduler/placement/topology/domain_rooms.h"

// A gang that asks anything of the topology takes the fewest domains, coarsest level first. Among
// ways with as few, it takes the one that breaks least.

namespace berth::scheduler {

// Less is better.
struct Sprawl {
  // By level. Each node without the level's label counts as a domain.
  absl::InlinedVector<std::size_t, 4> domains;
  // Of the domains that hold the whole gang, coarsest first.
  absl::InlinedVector<nodedb::TopologyDomain::Wholeness, 4> wholeness;

  friend bool operator<(const Sprawl& a, const Sprawl& b) {
    return a.domains != b.domains ? a.domains < b.domains : a.wholeness < b.wholeness;
  }
};

[[nodiscard]] Sprawl sprawl_of(const Bindings& bindings);

// Given nodes that hold the gang, gives those of them to pack it on, in the order in which to fill
// them. `holds` is asked only of unlike members, and may say no when it does not know.
[[nodiscard]] NodeRooms narrow_to_few_domains(const Members& members, const NodeRooms& nodes,
                                              const std::function<bool(const NodeRooms&)>& holds,
                                              WorkMeter& work);

}  // namespace berth::scheduler
