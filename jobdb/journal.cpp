#include "jobdb/journal.h"

#include "model/text.h"

namespace berth::jobdb {

JobUpdate& Journal::update(Job& job) {
  job.stored_as_awaiting = job.awaiting_verdict;
  JobUpdate& update = changes_.jobs.emplace_back();
  update.id = job.id;
  update.progress = job.progress();
  update.priority = job.priority;
  update.spec = job.spec;
  if (job.has_extras) update.extras = jobs_.extras(job);
  return update;
}

JobUpdate& Journal::move(Job& job, JobState state) {
  BERTH_CHECK(!is_final(job.state) && (state > job.state || state == JobState::queued));
  job.state = state;
  job.awaiting_verdict = false;
  return update(job);
}

void Journal::move(Run& run, RunState state, Time at) {
  BERTH_CHECK(!is_final(state) && state > run.state);
  run.state = state;
  (state == RunState::pending ? run.pending_at : run.started_at) = at;
  changes_.runs.push_back({.run = run});
}

void Journal::close(Job& job, Run& run, RunState state, Time at, FailurePtr failure) {
  BERTH_CHECK(!is_final(run.state) && is_final(state));
  run.state = state;
  run.ended_at = at;
  changes_.runs.push_back({.run = run,
                           .failure = std::move(failure),
                           .job_set = jobs_.job_set(job),
                           .owner = jobs_.owner(job),
                           .is_first_and_unlabelled = job.is_fresh_and_unlabelled});
  job.is_fresh_and_unlabelled = false;
}

void Journal::open(Job& job, const Run& run) {
  changes_.runs.push_back(
      {.run = run, .is_new = true, .job_set = jobs_.job_set(job), .owner = jobs_.owner(job)});
  move(job, JobState::leased).latest_run = run.id;
  event(EventKind::leased, job, run.leased_at, &run);
}

JobEvent& Journal::event(EventKind kind, const Job& job, Time now, const Run* run) {
  JobEvent& event = changes_.events.emplace_back();
  event.kind = kind;
  event.job = job.id;
  event.job_set = jobs_.job_set(job);
  event.at = now;
  if (run != nullptr) {
    event.run = run->id;
    event.placement = run->placement;
    event.key = run->key;
  }
  return event;
}

void Journal::reject(const NewJob& job, FailurePtr failure, Time now) {
  changes_.jobs.push_back({.id = job.id,
                           .progress = {.state = JobState::rejected},
                           .priority = job.traits.priority,
                           .failure = failure,
                           .spec = job.spec});
  changes_.events.push_back({.kind = EventKind::failed,
                             .job = job.id,
                             .job_set = job.job_set,
                             .at = now,
                             .failure = std::move(failure)});
}

// A busy batch is mostly followed by one like it, whose lists need not then grow by copying.
Changes Journal::take() {
  ++batch_;
  Changes taken = std::exchange(changes_, {});
  changes_.jobs.reserve(taken.jobs.size());
  changes_.runs.reserve(taken.runs.size());
  changes_.events.reserve(taken.events.size());
  changes_.leases.reserve(taken.leases.size());
  return taken;
}

FailurePtr make_failure(Cause cause, std::string_view message) {
  return std::make_shared<const Failure>(Failure{.cause = cause, .message = clean_text(message)});
}

}  // namespace berth::jobdb
