#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include <absl/container/flat_hash_map.h>
#include <prometheus/histogram.h>

#include "server/metrics/samples.h"
#include "store/batch/batch.h"

namespace berth::server {

// By resource name, in cores, bytes and devices.
using RunUse = absl::flat_hash_map<RunId, std::map<std::string, double>>;

// Counts what this server has committed since it started. Thread-safe.
class Activity {
 public:
  Activity();

  void count_batch(const store::Batch& batch);
  void count_round(std::chrono::nanoseconds took);
  void count_commit() { ++commits_; }
  void count_failed_commit() { ++failed_commits_; }
  // Another leader may see the end of the runs that we knew.
  void forget_runs();

  // The latest mean use of each live run that has reported any.
  [[nodiscard]] RunUse use() const;
  void report(Samples& samples) const;

 private:
  struct Tally {
    double jobs = 0;
    double seconds = 0;
  };
  // Of one queue in one pool.
  struct Counts {
    // By the state that was left and the one that was entered.
    std::map<std::pair<JobState, JobState>, Tally> moves;
    // By metric, priority class and type.
    std::map<std::tuple<EventKind, std::string, std::string_view>, double> outcomes;
  };

  void count_event(const JobEvent& event, const Run* run);
  void time_phases(EventKind kind, const Run& run);
  void observe(std::string_view phase, const Run& run, Time from, Time until);

  std::atomic<std::uint64_t> commits_ = 0;
  std::atomic<std::uint64_t> failed_commits_ = 0;
  prometheus::Histogram round_millis_;

  mutable std::mutex mutex_;
  std::map<std::string, std::map<std::string, Counts>> by_queue_and_pool_;
  std::map<std::string, std::map<std::string_view, prometheus::Histogram>> phases_by_pool_;
  RunUse use_;
};

}  // namespace berth::server
