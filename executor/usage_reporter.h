#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "executor/backend.h"
#include "model/time.h"

namespace berth::executor {

// Turns samples into one report per run and interval, with the peak and the mean of each resource.
// An interval starts with its first sample, so a run that is not sampled is never reported.
class UsageReporter {
 public:
  explicit UsageReporter(Duration interval) : interval_(interval) {}

  // Skips figures that are negative, absurd or not numbers, and a sample that has no others.
  void add(const std::string& run_id, const UsageSample& sample, Time now);

  [[nodiscard]] std::vector<v1::UsageReport> take_due(Time now);
  // For a run that has ended or was deleted: reports the interval that it was in, and forgets it.
  [[nodiscard]] std::optional<v1::UsageReport> finish(const std::string& run_id, Time now);

  [[nodiscard]] std::optional<Time> next_due() const;

 private:
  struct Tally {
    double peak = 0;
    double sum = 0;
    std::uint32_t samples = 0;
  };
  struct Account {
    // Empty between intervals.
    std::map<std::string, Tally> tallies;
    std::optional<double> cpu_seconds;
    Time due;
    Time last_end;
  };

  v1::UsageReport close_interval(const std::string& run_id, Account& account, Time now);

  Duration interval_;
  absl::flat_hash_map<std::string, Account> accounts_;
  std::set<std::pair<Time, std::string>> schedule_;
};

}  // namespace berth::executor
