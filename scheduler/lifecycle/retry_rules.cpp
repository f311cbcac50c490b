#include "scheduler/lifecycle/retry_rules.h"

#include <algorithm>

#include "jobdb/retries.h"

namespace berth::scheduler {
namespace {

void increment(std::uint16_t& count) { count += count < UINT16_MAX ? 1 : 0; }

}  // namespace

void RetryRules::put_policy(RetryPolicy policy) {
  RetryPolicy& known = policies_[policy.name];
  known = std::move(policy);
}

Retry RetryRules::count_attempt(Job& job) {
  for (const Ref member : jobs_.unit(job)) increment(jobs_[member].failed_attempts);
  if (fails_fast(job)) return {.why_not = " It is not retried, since it has failFast."};
  const std::uint32_t most = capacity_.config().max_retries;
  if (job.failed_attempts <= most) return {.requeue = true};
  return {.why_not = fmt::format(" That was attempt {}, and maxRetries is {}.", job.failed_attempts,
                                 most)};
}

Retry RetryRules::count_failure(Job& job, const Run& run, const Failure& failure) {
  const bool is_at_limit = failure.cause == Cause::deadline_exceeded;
  if (is_at_limit && spend(job, &JobExtras::limit_requeues_left)) return {.requeue = true};
  const std::optional<RetryRule> rule = find_rule(job, failure);
  if (!rule) {
    if (is_at_limit || fails_fast(job) || !spend(job, &JobExtras::retries_left)) return {};
    back_off(job);
    return {.requeue = true};
  }
  KeyPtr key =
      rule->avoid_same_node ? jobdb::avoiding(*jobs_.key(job), run.placement->address) : nullptr;
  if (rule->memory_factor > 0 || rule->memory_increase > 0) {
    key = jobdb::with_more_memory(key ? *key : *jobs_.key(job), *rule);
    if (assigner_.rejects(*assigner_.verdict_on({.kinds = {{key}}}), queues_.of(job))) {
      return {.why_not =
                  " It is not retried, since no node has the memory that its policy would add."};
    }
  }
  for (const Ref member : jobs_.unit(job)) increment(jobs_[member].policy_retries);
  back_off(job);
  return {.requeue = true, .new_key = key};
}

bool RetryRules::spend(const Job& job, std::uint16_t JobExtras::* allowance) {
  if (jobs_.extras(job).*allowance == 0) return false;
  for (const Ref ref : jobs_.unit(job)) {
    JobExtras extras = jobs_.extras(jobs_[ref]);
    if (extras.*allowance == 0) continue;
    --(extras.*allowance);
    jobs_.set_extras(jobs_[ref], extras);
  }
  return true;
}

void RetryRules::back_off(Job& job) {
  for (const Ref ref : jobs_.unit(job)) {
    Job& member = jobs_[ref];
    increment(member.returns);
    member.not_before = capacity_.now() + jobdb::back_off(capacity_.config(), member.returns);
  }
}

bool RetryRules::has_other_cluster(const Job& job, const Run& run) {
  std::vector<KeyPtr> keys;
  for (const Ref member : jobs_.unit(job)) {
    keys.push_back(member == job.self
                       ? jobdb::avoiding(*jobs_.key(job), {run.placement->address.executor})
                       : jobs_.key(jobs_[member]));
  }
  const jobdb::Gang* gang = jobs_.gang(job);
  const VerdictPtr verdict =
      assigner_.verdict_on(PodGroup::of(keys, gang != nullptr ? gang->spec->uniformity_label : ""));
  return !verdict->needs_tried_nodes && !assigner_.rejects(*verdict, queues_.of(job));
}

bool RetryRules::fails_fast(const Job& job) const {
  return std::ranges::any_of(jobs_.unit(job), [&](Ref ref) { return jobs_[ref].fail_fast; });
}

std::optional<RetryRule> RetryRules::find_rule(const Job& job, const Failure& failure) const {
  const SchedulingConfig& config = capacity_.config();
  if (!config.retry_policies_enabled || fails_fast(job) ||
      job.policy_retries >= config.global_max_policy_retries) {
    return std::nullopt;
  }
  std::vector<std::string> names;
  for (const Queue* queue : queues_.of(job).lineage) {
    if (names.empty()) names = queue->spec.retry_policies;
  }
  if (names.empty()) names = {config.default_retry_policy};
  std::vector<const RetryPolicy*> policies;
  for (const std::string& name : names) {
    const auto found = policies_.find(name);
    if (found != policies_.end()) policies.push_back(&found->second);
  }
  return jobdb::find_retry(policies, failure, job.policy_retries);
}

}  // namespace berth::scheduler
