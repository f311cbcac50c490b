#include "scheduler/endings.h"

#include <algorithm>

#include "jobdb/retries.h"
#include "model/text.h"
#include "scheduler/claims.h"

namespace berth::scheduler {
namespace {

// Twice the longest grace period that is allowed by default.
constexpr Duration stop_patience = std::chrono::minutes(10);

// What happens to one member's run, and so to all of them.
struct Outcome {
  RunState run_state = RunState::failed;
  FailurePtr failure;
  Presence presence = Presence::held;
  // By the executor's word, for the member at fault.
  std::optional<Time> at;
  // What is said of the run, before any `failed`.
  std::optional<EventKind> event;
  bool attempted = false;
  const Preemption* preemption = nullptr;
  // The same words are true of every member.
  bool concerns_all = false;
  bool requeue = false;
  // Why the job is not requeued, if that is worth saying.
  std::string no_retry;
};

void charge_short_run(World& world, const Holding& holding) {
  const Time until = holding.run.started_at + holding.pool->config.short_job_penalty_cutoff;
  if (holding.run.started_at == Time{} || until <= world.now()) return;
  holding.pool->account(*holding.queue).penalty.add(holding.charge);
  world.penalties.emplace(until, Penalty{holding.pool, holding.queue, holding.charge});
}

// Returns the run as it ended.
Run close_run(World& world, Job& job, RunState state, FailurePtr failure, Time at,
              Presence presence) {
  Holding& holding = world.holdings[std::exchange(job.run, no_ref)];
  world.journal.move(holding.run, state, at, std::move(failure));
  Run ended = holding.run;
  if (state == RunState::succeeded || state == RunState::failed) charge_short_run(world, holding);
  if (presence == Presence::gone) {
    world.holdings.release(holding);
    return ended;
  }
  world.holdings.begin_stopping(holding);
  holding.job = no_ref;
  holding.sent_in = world.journal.batch();
  world.stop_deadlines.emplace(world.now() + stop_patience, ended.id);
  world.journal.send(Stop{ended.placement->address.executor, ended.id});
  return ended;
}

FailurePtr reworded(const Failure& failure, std::string_view before, std::string_view after) {
  auto changed = std::make_shared<Failure>(failure);
  const std::string_view stop = failure.message.ends_with('.') || after.empty() ? "" : ".";
  changed->message =
      clean_text(fmt::format("{}{}{}{}", before, clean_text(failure.message, 3000), stop, after));
  return changed;
}

void announce(World& world, const Job& job, const Run& run, const Outcome& outcome,
              const FailurePtr& failure) {
  if (!outcome.event) return;
  JobEvent& event = world.journal.event(*outcome.event, job, world.now(), &run);
  event.failure = failure;
  event.attempted = outcome.attempted;
  if (outcome.preemption == nullptr) return;
  event.preempted_for = outcome.preemption->for_job;
  event.request = outcome.preemption->request;
}

bool is_whole(World& world, const Job& job) {
  const jobdb::Gang* gang = world.jobs.gang(job);
  return gang == nullptr || gang->is_whole();
}

// `new_key` is for the member at fault.
void end_attempt(World& world, Job& at_fault, Outcome outcome, const KeyPtr& new_key = nullptr) {
  if (outcome.requeue && !is_whole(world, at_fault)) {
    outcome.requeue = false;
    outcome.no_retry = " Its gang cannot be retried whole, since a member has already finished.";
  }
  FailurePtr for_others = outcome.failure;
  if (at_fault.gang != no_ref && !outcome.concerns_all) {
    for_others =
        reworded({.cause = outcome.failure->cause, .message = outcome.failure->message},
                 fmt::format("Gang member {} ended the attempt: ", to_text(at_fault.id)), "");
  }
  const Job* const culprit = &at_fault;
  const bool was_preempted = outcome.run_state == RunState::preempted;
  for (Job* job : world.members_of(at_fault)) {
    const bool is_culprit = job == culprit;
    FailurePtr failure = is_culprit ? outcome.failure : for_others;
    const Run run = close_run(world, *job, outcome.run_state, failure,
                              is_culprit ? outcome.at.value_or(world.now()) : world.now(),
                              is_culprit ? outcome.presence : Presence::held);
    announce(world, *job, run, outcome, failure);
    if (!outcome.requeue && !outcome.no_retry.empty())
      failure = reworded(*failure, "", outcome.no_retry);
    if (!outcome.requeue || was_preempted || outcome.run_state == RunState::failed) {
      JobEvent& event = world.journal.event(EventKind::failed, *job, world.now(), &run);
      event.failure = failure;
      event.retryable = outcome.requeue;
    }
    if (!outcome.requeue) {
      world.journal.move(*job, was_preempted ? JobState::preempted : JobState::failed).failure =
          failure;
      world.jobs.remove(*job);
      continue;
    }
    if (is_culprit && new_key) world.jobs.change_key(*job, new_key);
    world.journal.move(*job, JobState::queued).new_key = is_culprit ? new_key : nullptr;
  }
  if (outcome.requeue) world.line_up(world.jobs.leader(at_fault));
}

void increment(std::uint16_t& count) { count += count < UINT16_MAX ? 1 : 0; }

bool fails_fast(World& world, const Job& job) {
  return std::ranges::any_of(world.jobs.unit(job),
                             [&](Ref ref) { return world.jobs[ref].fail_fast; });
}

void back_off(World& world, const Job& job) {
  for (Job* member : world.members_of(job)) {
    increment(member->returns);
    member->not_before = world.now() + jobdb::back_off(world.site.config, member->returns);
  }
}

void count_attempt(World& world, Job& job, Outcome& outcome) {
  for (Job* member : world.members_of(job)) increment(member->failed_attempts);
  const std::uint32_t most = world.site.config.max_retries;
  outcome.requeue = !fails_fast(world, job) && job.failed_attempts <= most;
  outcome.no_retry =
      fails_fast(world, job)
          ? " It is not retried, since it has failFast."
          : fmt::format(" That was attempt {}, and maxRetries is {}.", job.failed_attempts, most);
}

std::optional<RetryRule> find_retry(World& world, const Job& job, const Failure& failure) {
  const SchedulingConfig& config = world.site.config;
  if (!config.retry_policies_enabled || fails_fast(world, job) ||
      job.policy_retries >= config.global_max_policy_retries) {
    return std::nullopt;
  }
  std::vector<std::string> names = world.queue_of(job).spec.retry_policies;
  if (names.empty()) names = {config.default_retry_policy};
  std::vector<const RetryPolicy*> policies;
  for (const std::string& name : names) {
    const auto found = world.retry_policies.find(name);
    if (found != world.retry_policies.end()) policies.push_back(&found->second);
  }
  return jobdb::find_retry(policies, failure, job.policy_retries);
}

// More memory is no help if the job then fits nowhere.
bool still_fits(World& world, const Job& job, const KeyPtr& key) {
  const VerdictPtr verdict = world.assigner.judge({.parts = {{key}}});
  return !world.site.config.reject_unschedulable_jobs ||
         !world.assigner.is_hopeless(*verdict, &world.queue_of(job));
}

}  // namespace

void succeed(World& world, Holding& run, Time at) {
  Job& job = world.jobs[run.job];
  const Run ended = close_run(world, job, RunState::succeeded, nullptr, at, Presence::gone);
  world.journal.event(EventKind::succeeded, job, world.now(), &ended);
  world.journal.move(job, JobState::succeeded);
  world.jobs.remove(job);
}

void fail_run(World& world, Holding& run, const FailurePtr& failure, Time at) {
  Job& job = world.jobs[run.job];
  Outcome outcome{RunState::failed, failure, Presence::gone, at};
  KeyPtr key;
  if (const std::optional<RetryRule> rule = find_retry(world, job, *failure)) {
    if (rule->avoid_same_node) key = jobdb::avoiding(*run.run.key, run.run.placement->address);
    const bool grows = rule->memory_factor > 0 || rule->memory_increase > 0;
    if (grows) key = jobdb::with_more_memory(key ? *key : *run.run.key, *rule);
    outcome.requeue = !grows || still_fits(world, job, key);
    outcome.no_retry =
        " It is not retried, since no node has the memory that its policy would add.";
  }
  if (outcome.requeue) {
    for (Job* member : world.members_of(job)) increment(member->policy_retries);
    back_off(world, job);
  }
  end_attempt(world, job, std::move(outcome), key);
}

void return_run(World& world, Holding& run, const FailurePtr& failure, bool attempted, Time at) {
  Job& job = world.jobs[run.job];
  Outcome outcome{RunState::returned,        failure,  Presence::gone, at,
                  EventKind::lease_returned, attempted};
  outcome.requeue = true;
  if (attempted) count_attempt(world, job, outcome);
  back_off(world, job);
  end_attempt(world, job, std::move(outcome),
              attempted ? jobdb::avoiding(*run.run.key, run.run.placement->address) : nullptr);
}

void lose_run(World& world, Holding& run, std::string_view reason, Presence presence) {
  Job& job = world.jobs[run.job];
  Outcome outcome{.run_state = RunState::lost,
                  .failure = jobdb::make_failure(Cause::error, reason),
                  .presence = presence,
                  .event = EventKind::lease_expired};
  count_attempt(world, job, outcome);
  end_attempt(world, job, std::move(outcome));
}

void requeue_run(World& world, Holding& run, std::string_view reason, Presence presence) {
  end_attempt(world, world.jobs[run.job],
              {.run_state = RunState::returned,
               .failure = jobdb::make_failure(Cause::evicted, reason),
               .presence = presence,
               .event = EventKind::lease_returned,
               .requeue = true});
}

void preempt_job(World& world, Job& job, const Preemption& preemption) {
  const auto opted_in = [&](Ref ref) { return world.jobs[ref].requeue_if_preempted; };
  end_attempt(
      world, job,
      {.run_state = RunState::preempted,
       .failure = preemption.failure,
       .presence = preemption.presence,
       .event = EventKind::preempted,
       .preemption = &preemption,
       .concerns_all = preemption.presence == Presence::held,
       .requeue = preemption.is_free || std::ranges::all_of(world.jobs.unit(job), opted_in)});
}

void take_out_of_line(World& world, Job& job) {
  if (Pool* pool = find_reservation(world, world.jobs.leader(job).id)) pool->dirty = true;
  world.lines.leave(world.jobs.leader(job));
}

void cancel_job(World& world, Job& job, const std::shared_ptr<const Request>& request) {
  withdraw_claim(world, job);
  take_out_of_line(world, job);
  const jobdb::Gang* gang = world.jobs.gang(job);
  const bool is_alone = gang == nullptr || !gang->sealed;
  for (Job* member : is_alone ? absl::InlinedVector<Job*, 1>{&job} : world.members_of(job)) {
    world.journal.event(EventKind::cancelling, *member, world.now()).request = request;
    std::optional<Run> run;
    if (member->run != no_ref) {
      run = close_run(world, *member, RunState::cancelled, nullptr, world.now(), Presence::held);
    }
    world.journal.event(EventKind::cancelled, *member, world.now(), run ? &*run : nullptr).request =
        request;
    world.journal.move(*member, JobState::cancelled).request = request;
    world.jobs.remove(*member);
  }
}

void fail_job(World& world, Job& job, JobState state, const FailurePtr& failure) {
  world.journal.event(EventKind::failed, job, world.now()).failure = failure;
  world.journal.move(job, state).failure = failure;
  world.jobs.remove(job);
}

void expire_timers(World& world) {
  auto& stops = world.stop_deadlines;
  while (!stops.empty()) {
    Holding* overdue = world.holdings.find(stops.begin()->second);
    if (overdue != nullptr && stops.begin()->first > world.now()) break;
    stops.erase(stops.begin());
    if (overdue == nullptr) continue;
    world.holdings.edit(*overdue, [&](Holding& edited) { edited.ends = end_of(world.now(), 0); });
    if (overdue->host != nullptr) overdue->host->dirty = true;
  }
  auto& penalties = world.penalties;
  for (; !penalties.empty() && penalties.begin()->first <= world.now();
       penalties.erase(penalties.begin())) {
    const Penalty& penalty = penalties.begin()->second;
    penalty.pool->account(*penalty.queue).penalty.subtract(penalty.charge);
    penalty.pool->gain_room();
  }
}

}  // namespace berth::scheduler
