#pragma once

#include <optional>

#include "cli/client/job_query.h"

namespace berth::cli {

// As timeout(1) has it.
constexpr int timeout_exit_code = 124;

// Paces a loop that asks the server again and again: quickly at first, and never so that the
// questions keep the server busy.
class Pacer {
 public:
  explicit Pacer(std::optional<Duration> timeout);

  // Returns false instead once the timeout has passed.
  [[nodiscard]] bool pause();
  [[nodiscard]] Duration elapsed() const;

 private:
  std::optional<Duration> timeout_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Duration last_wakeup_{0};
};

// Shows progress until no job that the filter covers is live, or the timeout has passed. Then says
// what went wrong with the first few that did not succeed.
[[nodiscard]] Result<Tally> wait_for_jobs(const Client& client, const v1::JobFilter& filter,
                                          std::optional<Duration> timeout);

// Zero only if every job succeeded.
[[nodiscard]] int exit_code_for(const Tally& tally);

}  // namespace berth::cli
