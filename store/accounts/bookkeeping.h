#pragma once

#include <functional>
#include <span>

#include "model/changes.h"
#include "model/past_use.h"
#include "store/accounts/use_sums.h"

// The leader's part in the accounts. A commit mostly just lists the runs that have ended, so that
// adding them up costs no lease any time, and serves the runs that an upgrade finds too.

namespace berth::store {

// Reading a run again costs as much as storing it did. So where many end at once, those of which
// the engine knows all are added up there and then.
[[nodiscard]] Status account_for_ended_runs(Connection& connection,
                                            std::span<const RunUpdate> updates);

// Adds some of the runs that were listed at least `age` ago to the sums. Returns whether more are
// due.
[[nodiscard]] Result<bool> sum_ended_runs(Connection& connection, Duration age);

// What ended runs have held in the last `span`. `between_pages` may use the connection.
[[nodiscard]] Status read_past_use(Connection& connection, Duration span,
                                   const std::function<void(const PastUse&)>& take,
                                   const std::function<Status()>& between_pages);

}  // namespace berth::store
