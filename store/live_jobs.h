#pragma once

#include <functional>

#include "model/run.h"
#include "store/connection.h"

namespace berth::store {

using LiveJobReader =
    std::function<void(const NewJob& job, const JobProgress& progress, const Run* run)>;

// Reads every job that is not final, with its run unless it is queued. The cost follows the live
// jobs, not the history, and no spec is read. Requires that nobody writes meanwhile.
[[nodiscard]] Status read_live_jobs(Connection& connection, const LiveJobReader& read);

}  // namespace berth::store
