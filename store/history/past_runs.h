#pragma once

#include <functional>

#include "model/past_run.h"
#include "store/postgres/connection.h"

namespace berth::store {

// Of the latest runs, those that started and ended by themselves, in the order of their ends. A
// gang counts once. It costs the same however long the history is.
[[nodiscard]] Status read_past_runs(Connection& connection,
                                    const std::function<void(const PastRun&)>& take);

}  // namespace berth::store
