#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "scheduler/backfill/limit_reserver.h"
#include "scheduler/backfill/reserver.h"
#include "scheduler/decision/decider.h"
#include "scheduler/growth/requests.h"
#include "scheduler/queueing/lines.h"

namespace berth::scheduler {

// What a survey did for one lane.
struct LaneGrowth {
  // The jobs after those of the entry before, up to `last`, are to have this template's nodes.
  struct Served {
    Position last;
    const Pool* pool = nullptr;
    const Template* source = nullptr;
  };

  std::vector<Served> served;
  bool has_unserved = false;
  // Those that stopped it, with the jobs ahead counted as held.
  std::vector<Cap> caps;
};

// By the lane's serial.
using GrowthByLane = absl::flat_hash_map<std::uint64_t, LaneGrowth>;

struct GrowthParts {
  const Capacity& capacity;
  const Queues& queues;
  const Reservations& reservations;
  const Caps& caps;
  const Budgets& budgets;
  ShareTree& shares;
  Lines& lines;
  const Decider& decider;
  Reserver& reserver;
  LimitReserver& limit_reserver;
  WorkMeter& work;
};

// Works out what nodes the waiting jobs need, asks for them, and reserves those and the jobs' caps.
// Queues take turns, a lane at a time, until the budget is spent. The jobs that it does not reach
// are served once those ahead have started.
[[nodiscard]] GrowthByLane survey_demand(const GrowthParts& parts, NodeRequests& requests);

// A way to grow, with its pool.
struct GrowthChoice {
  const PoolVerdict* here = nullptr;
  const GrowthProspect* prospect = nullptr;
};

// Those whose templates can all be asked now, best first.
[[nodiscard]] std::vector<GrowthChoice> list_choices(const Lane& lane,
                                                     const NodeRequests& requests);

}  // namespace berth::scheduler
