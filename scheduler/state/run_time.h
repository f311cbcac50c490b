#pragma once

#include <algorithm>
#include <cstdint>

#include "jobdb/job_db.h"

// How long runs are expected to take. Reservations, backfill and forecasts read only this, never a
// job's time limit, so a better guess can be made here without ending any job sooner.

namespace berth::scheduler {

// A run of unknown length counts as ending this long after its start: later than any other, and
// oldest first.
constexpr Duration unknown_length{std::int64_t{1} << 56};

// Zero stands for unknown.
[[nodiscard]] inline std::uint32_t expected_seconds(const jobdb::Job& job) {
  return job.deadline_seconds;
}

// A gang lasts as long as its longest member.
[[nodiscard]] inline std::uint32_t expected_seconds(const jobdb::JobDb& jobs,
                                                    const jobdb::Job& member) {
  std::uint32_t longest = 0;
  for (const jobdb::Ref ref : jobs.unit(member)) {
    if (expected_seconds(jobs[ref]) == 0) return 0;
    longest = std::max(longest, expected_seconds(jobs[ref]));
  }
  return longest;
}

// The longest that a job or gang may run, which alone counts where a guess will not do. Zero if it
// has no limit.
[[nodiscard]] inline std::uint32_t limit_seconds(const jobdb::JobDb& jobs,
                                                 const jobdb::Job& member) {
  std::uint32_t longest = 0;
  for (const jobdb::Ref ref : jobs.unit(member)) {
    if (jobs[ref].deadline_seconds == 0) return 0;
    longest = std::max(longest, jobs[ref].deadline_seconds);
  }
  return longest;
}

[[nodiscard]] constexpr Time expected_end(Time start, std::uint32_t expected_seconds) {
  return start + (expected_seconds == 0 ? unknown_length : std::chrono::seconds(expected_seconds));
}

[[nodiscard]] constexpr bool is_known(Time end) { return end < Time(unknown_length); }

}  // namespace berth::scheduler
