#pragma once

#include <set>
#include <string>

#include "berth/v1/jobs.pb.h"
#include "cli/client/client.h"
#include "os/clock.h"

namespace berth::cli {

// Says on standard error why a job has not started, once that has taken a moment, and why each
// attempt ended that is followed by another.
class RunNarrator {
 public:
  explicit RunNarrator(const Client& client) : client_(client) {}

  void update(const v1::JobSummary& job);

 private:
  static constexpr Duration first_delay = std::chrono::seconds(2);

  void tell_of_attempts(const v1::JobSummary& job);
  void tell_of_wait(const v1::JobSummary& job);

  const Client& client_;
  Time next_ = os::now() + first_delay;
  std::string last_said_;
  v1::RunSummary latest_run_;
  std::set<std::string> told_runs_;
};

}  // namespace berth::cli
