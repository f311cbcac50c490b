#include "server/metrics/activity.h"

namespace berth::server {
namespace {

std::vector<double> doubling_buckets(double first, int count) {
  std::vector<double> bounds{first};
  while (static_cast<int>(bounds.size()) < count) bounds.push_back(bounds.back() * 2);
  return bounds;
}

double seconds_between(Time from, Time until) {
  return std::chrono::duration<double>(std::max(until - from, Duration(0))).count();
}

// Nothing for an event that moves no job, such as the `failed` that follows a preemption.
std::optional<JobState> state_entered(const JobEvent& event, const Run* run) {
  switch (event.kind) {
    case EventKind::leased:
      return JobState::leased;
    case EventKind::pending:
      return JobState::pending;
    case EventKind::running:
      return JobState::running;
    case EventKind::succeeded:
      return JobState::succeeded;
    case EventKind::cancelled:
      return JobState::cancelled;
    case EventKind::preempted:
      return JobState::preempted;
    case EventKind::failed:
      if (event.retryable || (run != nullptr && run->state == RunState::preempted)) break;
      return JobState::failed;
    default:
      break;
  }
  return std::nullopt;
}

// The latest state before `entered` that the job is known to have been in, and since when.
std::pair<JobState, Time> state_left(JobId job, const Run* run, JobState entered) {
  if (run == nullptr || entered == JobState::leased) return {JobState::queued, job.made_at()};
  if (entered > JobState::running && run->started_at != Time{}) {
    return {JobState::running, run->started_at};
  }
  if (entered > JobState::pending && run->pending_at != Time{}) {
    return {JobState::pending, run->pending_at};
  }
  return {JobState::leased, run->leased_at};
}

std::string_view outcome_metric(EventKind kind) {
  if (kind == EventKind::leased) return "armada_scheduler_scheduled_jobs";
  if (kind == EventKind::preempted) return "armada_scheduler_preempted_jobs";
  return kind == EventKind::failed ? "armada_scheduler_failed_jobs" : "";
}

}  // namespace

Activity::Activity() : round_millis_(doubling_buckets(1.0 / 64, 20)) {}

void Activity::count_round(std::chrono::nanoseconds took) {
  round_millis_.Observe(std::chrono::duration<double, std::milli>(took).count());
}

void Activity::count_batch(const store::Batch& batch) {
  absl::flat_hash_map<RunId, const Run*> runs;
  runs.reserve(batch.changes.runs.size());
  for (const RunUpdate& update : batch.changes.runs) runs[update.run.id] = &update.run;

  const std::lock_guard lock(mutex_);
  for (const JobEvent& event : batch.changes.events) {
    const auto run = runs.find(event.run);
    count_event(event, run == runs.end() ? nullptr : run->second);
  }
  for (const store::UsageSample& sample : batch.usage) {
    if (sample.is_current) use_[sample.run][sample.resource] = sample.mean;
  }
  for (const auto& [id, run] : runs) {
    if (is_final(run->state)) use_.erase(id);
  }
}

void Activity::count_event(const JobEvent& event, const Run* run) {
  const std::optional<JobState> entered = state_entered(event, run);
  if (!entered) return;
  const std::string no_pool;
  Counts& counts =
      by_queue_and_pool_[event.job_set->queue][event.placement ? event.placement->pool : no_pool];
  const auto [left, since] = state_left(event.job, run, *entered);
  Tally& tally = counts.moves[{left, *entered}];
  ++tally.jobs;
  tally.seconds += seconds_between(since, event.at);
  if (run == nullptr) return;
  if (!outcome_metric(event.kind).empty()) {
    ++counts.outcomes[{event.kind, run->key->priority_class, event.request ? "api" : ""}];
  }
  time_phases(event.kind, *run);
}

// The same phases as `berth latency` gives.
void Activity::time_phases(EventKind kind, const Run& run) {
  if (kind == EventKind::leased) {
    observe("queued", run, run.job.made_at(), run.leased_at);
  } else if (kind == EventKind::pending) {
    observe("leased", run, run.leased_at, run.pending_at);
  } else if (kind == EventKind::running) {
    observe("pending", run, run.pending_at, run.started_at);
    observe("create_to_start", run, run.job.made_at(), run.started_at);
  } else if (kind == EventKind::succeeded || kind == EventKind::failed) {
    observe("start_to_complete", run, run.started_at, run.ended_at);
  }
}

void Activity::observe(std::string_view phase, const Run& run, Time from, Time until) {
  static const std::vector<double> bounds = doubling_buckets(1.0 / 128, 28);
  if (from == Time{} || until == Time{}) return;
  auto& phases = phases_by_pool_[run.placement->pool];
  phases.try_emplace(phase, bounds).first->second.Observe(seconds_between(from, until));
}

void Activity::forget_runs() {
  const std::lock_guard lock(mutex_);
  use_.clear();
}

RunUse Activity::use() const {
  const std::lock_guard lock(mutex_);
  return use_;
}

void Activity::report(Samples& samples) const {
  samples.counter("berth_commits_total", "Transactions that this server committed as leader.", {},
                  static_cast<double>(commits_));
  samples.counter("berth_commit_failures_total", "Commits that failed or had no known outcome.", {},
                  static_cast<double>(failed_commits_));
  samples.histogram("armada_scheduler_schedule_cycle_times", "Milliseconds per scheduling round.",
                    {}, round_millis_.Collect().histogram);

  const std::lock_guard lock(mutex_);
  for (const auto& [pool, phases] : phases_by_pool_) {
    for (const auto& [phase, histogram] : phases) {
      samples.histogram("berth_job_phase_seconds", "How long jobs took over each phase.",
                        {{"pool", pool}, {"phase", std::string(phase)}},
                        histogram.Collect().histogram);
    }
  }
  for (const auto& [queue, pools] : by_queue_and_pool_) {
    for (const auto& [pool, counts] : pools) {
      const MetricLabels where{{"queue", queue}, {"pool", pool}};
      for (const auto& [move, tally] : counts.moves) {
        const MetricLabels labels =
            where + MetricLabels{{"state", std::string(to_text(move.second))},
                                 {"priorState", std::string(to_text(move.first))}};
        samples.counter("armada_scheduler_job_state_counter_by_queue",
                        "Jobs that went from one state to another.", labels, tally.jobs);
        samples.counter("armada_scheduler_job_state_seconds_by_queue",
                        "Seconds that those jobs had spent in the prior state.", labels,
                        tally.seconds);
      }
      for (const auto& [outcome, jobs] : counts.outcomes) {
        const auto& [kind, priority_class, type] = outcome;
        samples.counter(
            outcome_metric(kind), "Runs with this outcome.",
            where + MetricLabels{{"priority_class", priority_class}, {"type", std::string(type)}},
            jobs);
      }
    }
  }
}

}  // namespace berth::server
