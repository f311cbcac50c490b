#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/reservation.h"
#include "scheduler/seating.h"

namespace berth::scheduler {

// In the order in which victims are sought.
enum class Grounds : std::uint8_t { passed_reservation, borrowed_node, urgency, fair_share };

// A job, or a gang by any of its members.
struct Victim {
  Job* job = nullptr;
  Grounds grounds = Grounds::urgency;
};

struct Eviction {
  Seating seating;
  // Empty if runs that are already stopping leave enough.
  std::vector<Victim> victims;
};

// A quick test that rules most jobs out. It relies on `divide`.
[[nodiscard]] bool may_preempt(const Bid& bid, const Option& option);
// The same for any job of that queue, at home, with at most this rank and at least this size.
[[nodiscard]] bool may_preempt(const Pool& pool, const Account& account, Rank rank,
                               const Totals& job);

// Finds victims that make room for the whole bid, as few and as young as will do, and changes
// nothing. Adds the runs that it looked at to `effort`.
[[nodiscard]] std::optional<Eviction> plan_eviction(World& world, const Bid& bid,
                                                    const Option& option, std::uint64_t& effort);

}  // namespace berth::scheduler
