#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "scheduler/assignment/pod_group.h"
#include "scheduler/placement/pool_option.h"

namespace berth::scheduler {

// A gang that the search could neither fit nor rule out counts as fitting, so that it waits and is
// tried again rather than rejected.
enum class Fit : std::uint8_t { never, later, fits };

// The members that would go on one template's nodes.
struct ProspectPart {
  const Template* source = nullptr;
  // They list no nodes.
  std::vector<Kind> kinds;
  // How many empty ones they take.
  std::uint32_t nodes = 0;
};

// One way to make room by adding nodes, all in one cluster.
using GrowthProspect = std::vector<ProspectPart>;

struct PoolVerdict {
  const Pool* pool = nullptr;
  Fit fit = Fit::never;
  // Its only options were to borrow nodes of pools in which it is at home.
  bool is_needless = false;
  // Matching its pods to the nodes was given up, which leaves it for `later`.
  bool is_too_costly = false;
  // Home first. Empty if the job has the pool only through its submission group or a prospect.
  std::vector<PoolOption> options;
  // The pool's own groups that have nodes for the first option.
  GroupIds groups;
  std::vector<GrowthProspect> prospects;

  [[nodiscard]] const PoolOption* home() const {
    return options.empty() || options.front().is_guest ? nullptr : &options.front();
  }
};

// Where some pods could run on empty nodes, whatever their queue. It never changes, and is true of
// one revision of the fleet.
struct Verdict {
  PodGroup group;
  // What all members count for together, and one member of each kind.
  Charge charge;
  absl::InlinedVector<Amounts, 1> charges;
  // A requested resource that no node and no setting names.
  std::string unknown_resource;
  // One for each known pool, in their order.
  std::vector<PoolVerdict> pools;
  std::uint32_t option_count = 0;
  // Only nodes on which earlier attempts failed would do.
  bool needs_tried_nodes = false;

  [[nodiscard]] const PriorityClass& rules() const { return charge.job_class->rules; }

  // Null unless it fits there.
  [[nodiscard]] const PoolVerdict* in(const Pool& pool) const {
    for (const PoolVerdict& each : pools) {
      if (each.pool == &pool) return each.fit == Fit::fits ? &each : nullptr;
    }
    return nullptr;
  }

  // Null unless it can run there at home.
  [[nodiscard]] const PoolOption* home_in(const Pool& pool) const {
    const PoolVerdict* here = in(pool);
    return here == nullptr ? nullptr : here->home();
  }
};

using VerdictPtr = std::shared_ptr<const Verdict>;

}  // namespace berth::scheduler
