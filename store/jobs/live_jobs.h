#pragma once

#include <functional>

#include "model/job.h"
#include "model/run.h"
#include "store/jobs/arrays.h"

namespace berth::store {

struct LiveJobReader {
  // All arrays come before the jobs.
  std::function<void(const LiveArray& array)> array;
  std::function<void(const NewJob& job, const JobProgress& progress, const Run* run)> job;
};

// Reads every array and job that is not final, oldest first, with its run unless it is queued. The
// cost follows the live jobs, not the history, and no spec is read. `between_pages` may use the
// connection, and ends the reading if it fails. Requires that nobody changes jobs meanwhile.
[[nodiscard]] Status read_live_jobs(Connection& connection, const LiveJobReader& read,
                                    const std::function<Status()>& between_pages);

}  // namespace berth::store
