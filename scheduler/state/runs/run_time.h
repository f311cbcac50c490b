#pragma once

#include <algorithm>
#include <cstdint>

#include "jobdb/job_db.h"

// The lengths of runs, in seconds, where zero stands for unknown. A job's expected length is its
// time limit, or a guess by `RunHistory`. Only the limit ever ends it.

namespace berth::scheduler {

// A run of unknown length counts as ending this long after its start: later than any other, and
// oldest first.
constexpr Duration unknown_length{std::int64_t{1} << 56};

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

[[nodiscard]] constexpr std::uint32_t at_most_limit(std::int64_t seconds, std::uint32_t limit) {
  return static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(seconds, 1, limit == 0 ? UINT32_MAX : limit));
}

// What to expect of a run of that age. One that has outlived its guess is unlike its kin, and may
// go on for far longer.
[[nodiscard]] constexpr std::uint32_t outlasting(std::uint32_t guess, Duration age,
                                                 std::uint32_t limit) {
  constexpr int growth = 100;
  if (guess == 0 || age < std::chrono::seconds(guess)) return guess;
  return at_most_limit(growth * std::chrono::ceil<std::chrono::seconds>(age).count(), limit);
}

[[nodiscard]] constexpr Time expected_end(Time start, std::uint32_t expected_seconds) {
  return start + (expected_seconds == 0 ? unknown_length : std::chrono::seconds(expected_seconds));
}

[[nodiscard]] constexpr bool is_known(Time end) { return end < Time(unknown_length); }

}  // namespace berth::scheduler
