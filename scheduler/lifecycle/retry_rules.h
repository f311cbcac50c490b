#pragma once

#include <map>
#include <optional>
#include <string>

#include "scheduler/assignment/assigner.h"

namespace berth::scheduler {

// Whether a job is tried again after an attempt that failed, and how.
struct Retry {
  bool requeue = false;
  // Set if the next attempt has other requirements.
  KeyPtr new_key;
  // Why there is none, if that is worth saying.
  std::string why_not;
};

// Counts a job's attempts, with its gang's, against maxRetries and the retry policies.
class RetryRules {
 public:
  RetryRules(jobdb::JobDb& jobs, const Queues& queues, const Capacity& capacity, Assigner& assigner)
      : jobs_(jobs), queues_(queues), capacity_(capacity), assigner_(assigner) {}

  void put_policy(RetryPolicy policy);
  void remove_policy(std::string_view name) { policies_.erase(std::string(name)); }

  // For a run that was lost or could not start.
  [[nodiscard]] Retry count_attempt(Job& job);
  // For a run whose container failed. A retry is counted and backs off.
  [[nodiscard]] Retry count_failure(Job& job, const Run& run, const Failure& failure);
  void back_off(Job& job);
  // Whether the job, with its gang, fits a cluster that is not the run's and that it has not tried.
  [[nodiscard]] bool has_other_cluster(const Job& job, const Run& run);

 private:
  // Takes one from what the job itself asked for, and from each member of its gang.
  [[nodiscard]] bool spend(const Job& job, std::uint16_t JobExtras::* allowance);
  [[nodiscard]] bool fails_fast(const Job& job) const;
  [[nodiscard]] std::optional<RetryRule> find_rule(const Job& job, const Failure& failure) const;

  jobdb::JobDb& jobs_;
  const Queues& queues_;
  const Capacity& capacity_;
  Assigner& assigner_;
  std::map<std::string, RetryPolicy, std::less<>> policies_;
};

}  // namespace berth::scheduler
