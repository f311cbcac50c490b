#pragma once

#include <span>
#include <string_view>

#include "scheduler/engine.h"
#include "scheduler/world.h"

// Brings what we believe into line with what executors say: of nodes, of single runs, and of all
// the runs that they hold.

namespace berth::scheduler {

void refresh_fleet(World& world, std::span<const ExecutorRecord> records);
void take_listing(World& world, const RunListing& listing);
void take_report(World& world, std::string_view executor, const RunReport& report);

// Loses the runs of nodes that have gone. Needed once after jobs are restored.
void lose_homeless_runs(World& world);
// Loses the runs of executors that have been silent past their lease.
void expire_leases(World& world);
[[nodiscard]] std::optional<Time> next_lease_expiry(World& world);

}  // namespace berth::scheduler
