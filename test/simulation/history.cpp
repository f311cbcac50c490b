#include "simulation/history.h"

namespace berth::simulation {
namespace {

// Nothing if the event may not follow that state. A preempted job is told of as failed.
std::optional<JobState> state_after(JobState state, const JobEvent& event) {
  if (is_final(state)) return std::nullopt;
  const bool has_run = state != JobState::queued;
  const auto only_if = [](bool allowed, JobState next) {
    return allowed ? std::optional(next) : std::nullopt;
  };
  switch (event.kind) {
    case EventKind::leased:
      return only_if(!has_run, JobState::leased);
    case EventKind::pending:
      return only_if(state == JobState::leased, JobState::pending);
    case EventKind::running:
      return only_if(has_run && state != JobState::running, JobState::running);
    case EventKind::succeeded:
      return only_if(has_run, JobState::succeeded);
    case EventKind::lease_returned:
    case EventKind::lease_expired:
    case EventKind::preempted:
      return only_if(has_run, JobState::queued);
    case EventKind::failed:
      return event.retryable ? JobState::queued : JobState::failed;
    case EventKind::cancelled:
      return JobState::cancelled;
    default:
      return state;
  }
}

}  // namespace

History::History(Timeline& timeline)
    : ties(timeline,
           [this](JobId id) {
             return jobs.contains(id) ? std::optional(jobs.at(id).progress.state) : std::nullopt;
           }),
      timeline_(timeline) {}

void History::apply(store::Batch& batch, store::Term& term) {
  term.first_unjudged_pack = term.next_pack;
  for (store::Submission& submission : batch.submissions) add(submission, term);
  for (store::TaskRange& tasks : batch.later_tasks) {
    tasks.first.spec = static_cast<SpecId>(term.next_pack++ * store::specs_per_pack);
    ties.add(tasks);
  }
  batch.for_each_new_job([&](const NewJob& job) {
    timeline_.require(jobs.try_emplace(job.id, StoredJob{job}).second, "two jobs have the id {}",
                      to_text(job.id));
    ++live_jobs;
  });
  for (const JobUpdate& update : batch.changes.jobs) apply(update);
  for (const RunUpdate& update : batch.changes.runs) apply(update);
  for (const JobEvent& event : batch.changes.events) apply(event);
  for (const JobUpdate& update : batch.changes.jobs) check(jobs[update.id]);
  for (const RunUpdate& update : batch.changes.runs) check(jobs[update.run.job]);
  for (const JobEvent& event : batch.changes.events) check(jobs[event.job]);
  ties.apply(batch);
  check_ties(batch.changes);
}

void History::check_ties(const Changes& changes) {
  for (const RunUpdate& update : changes.runs) {
    if (!update.is_new) continue;
    const JobId id = update.run.job;
    timeline_.require(!jobs[id].job.traits.extras.held, "job {} started while held", to_text(id));
    ties.check_start(id);
  }
  for (const JobUpdate& update : changes.jobs) {
    // A gang's member may go for the parents of another.
    if (update.request && update.request->reason.starts_with("It depended") &&
        !jobs[update.id].job.traits.gang) {
      ties.check_cancel_for_parents(update.id);
    }
  }
}

void History::add(store::Submission& submission, store::Term& term) {
  std::int64_t spec = term.next_pack++ * store::specs_per_pack;
  for (store::SubmittedJob& each : submission.jobs) {
    each.job.spec = static_cast<SpecId>(spec++);
    const auto [original, is_new] =
        by_client_id_.try_emplace({each.job.job_set->queue, each.client_id}, each.job.id);
    each.duplicate = !is_new;
    each.job.id = original->second;
  }
  submission.set_conditions();
  for (const store::SubmittedJob& each : submission.jobs) {
    if (!each.duplicate) ties.add(submission, each);
  }
}

void History::apply(const JobUpdate& update) {
  timeline_.require(jobs.contains(update.id), "job {} was never stored", to_text(update.id));
  StoredJob& stored = jobs[update.id];
  timeline_.require(!is_final(stored.progress.state), "job {} changed after it had {}",
                    to_text(update.id), to_text(stored.progress.state));
  stored.progress = update.progress;
  stored.job.traits.priority = update.priority;
  if (update.extras) stored.job.traits.extras = *update.extras;
  if (update.new_key) stored.job.traits.key = update.new_key;
  if (!update.latest_run.empty()) stored.latest_run = update.latest_run;
  if (is_final(update.progress.state)) --live_jobs;
}

void History::apply(const RunUpdate& update) {
  const Run& run = update.run;
  const auto known = runs.find(run.id);
  const bool moves_on = known == runs.end()
                            ? update.is_new
                            : !is_final(known->second.state) && known->second.state < run.state;
  timeline_.require(moves_on, "run {} cannot become {}", to_text(run.id), to_text(run.state));
  runs[run.id] = run;
  jobs[run.job].live_runs +=
      static_cast<int>(update.is_new) - static_cast<int>(is_final(run.state));
  timeline_.note(run.id.low + static_cast<std::uint64_t>(run.state));
}

void History::apply(const JobEvent& event) {
  JobState& told = jobs[event.job].told;
  const std::optional<JobState> next = state_after(told, event);
  timeline_.require(next.has_value(), "job {} has an event of kind {} while {}", to_text(event.job),
                    static_cast<int>(event.kind), to_text(told));
  told = next.value_or(told);
}

void History::check(const StoredJob& stored) {
  const JobState state = stored.progress.state;
  const bool has_run = state != JobState::queued && !is_final(state);
  timeline_.require(stored.live_runs == static_cast<int>(has_run), "job {} is {} with {} live runs",
                    to_text(stored.job.id), to_text(state), stored.live_runs);
  const bool is_told_as_failed = state == JobState::preempted || state == JobState::rejected;
  timeline_.require(stored.told == (is_told_as_failed ? JobState::failed : state),
                    "job {} is {}, but by its events it is {}", to_text(stored.job.id),
                    to_text(state), to_text(stored.told));
}

}  // namespace berth::simulation
