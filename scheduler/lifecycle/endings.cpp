#include "scheduler/lifecycle/endings.h"

#include "jobdb/retries.h"
#include "model/text.h"

namespace berth::scheduler {
namespace {

FailurePtr reworded(const Failure& failure, std::string_view before, std::string_view after) {
  auto changed = std::make_shared<Failure>(failure);
  const std::string_view stop = failure.message.ends_with('.') || after.empty() ? "" : ".";
  changed->message =
      clean_text(fmt::format("{}{}{}{}", before, clean_text(failure.message, 3000), stop, after));
  return changed;
}

std::shared_ptr<const Request> as_told_to_gang(Request request, JobId cancelled) {
  request.reason = fmt::format("Gang member {} was cancelled{}{}", to_text(cancelled),
                               request.reason.empty() ? "." : ": ", request.reason);
  return std::make_shared<const Request>(std::move(request));
}

}  // namespace

void Endings::succeed(Allocation& run, Time at) {
  Job& job = parts_.jobs[run.job];
  const Run ended = close_run(job, RunState::succeeded, nullptr, at, Presence::gone);
  parts_.journal.event(EventKind::succeeded, job, now(), &ended);
  end_job(job, JobState::succeeded);
}

void Endings::fail(Allocation& run, const FailurePtr& failure, Time at, bool concerns_cluster) {
  Job& job = parts_.jobs[run.job];
  if (concerns_cluster && parts_.retries.has_other_cluster(job, run.run)) {
    return give_back(run, failure, Blame::cluster, at);
  }
  end_attempt(job, {.run_state = RunState::failed,
                    .failure = failure,
                    .presence = Presence::gone,
                    .at = at,
                    .retry = parts_.retries.count_failure(job, run.run, *failure)});
}

void Endings::give_back(Allocation& run, const FailurePtr& failure, Blame blame, Time at) {
  Job& job = parts_.jobs[run.job];
  const bool attempted = blame != Blame::nobody;
  NodeAddress place = run.run.placement->address;
  if (blame == Blame::cluster) place.node.clear();
  Retry retry = attempted ? parts_.retries.count_attempt(job) : Retry{.requeue = true};
  if (attempted) retry.new_key = jobdb::avoiding(*parts_.jobs.key(job), place);
  parts_.retries.back_off(job);
  end_attempt(job, {.run_state = RunState::returned,
                    .failure = failure,
                    .presence = Presence::gone,
                    .at = at,
                    .event = EventKind::lease_returned,
                    .attempted = attempted,
                    .retry = std::move(retry)});
}

void Endings::lose(Allocation& run, std::string_view reason, Presence presence) {
  Job& job = parts_.jobs[run.job];
  end_attempt(job, {.run_state = RunState::lost,
                    .failure = jobdb::make_failure(Cause::error, reason),
                    .presence = presence,
                    .event = EventKind::lease_expired,
                    .retry = parts_.retries.count_attempt(job)});
}

void Endings::requeue(Allocation& run, std::string_view reason, Presence presence) {
  end_attempt(parts_.jobs[run.job], {.run_state = RunState::returned,
                                     .failure = jobdb::make_failure(Cause::evicted, reason),
                                     .presence = presence,
                                     .event = EventKind::lease_returned,
                                     .retry = {.requeue = true}});
}

void Endings::preempt(Job& job, const PreemptionNotice& notice) {
  end_attempt(job, {.run_state = RunState::preempted,
                    .failure = notice.failure,
                    .presence = notice.presence,
                    .event = EventKind::preempted,
                    .preemption = &notice,
                    .concerns_all = notice.presence == Presence::held,
                    .retry = {.requeue = notice.is_free || parts_.jobs.asks_for_requeue(job)}});
}

void Endings::preempt(const Eviction& eviction) {
  const Job& taker = *parts_.jobs.find(eviction.for_job);
  const std::string message =
      fmt::format("Preempted for job {} of queue {}: {}.", to_text(taker.id),
                  parts_.jobs.job_set(taker)->queue, eviction.grounds);
  preempt(*eviction.victim, {.failure = jobdb::make_failure(Cause::evicted, message),
                             .for_job = taker.id,
                             .is_free = eviction.is_free});
}

void Endings::take_out_of_line(Job& job) {
  Job& leader = parts_.jobs.leader(job);
  if (const Reservation* own = parts_.reservations.of(leader.id)) parts_.changes.wake(*own->pool);
  if (parts_.plan.reserved_limits().close_all_of(leader.id)) parts_.changes.wake_all();
  if (const Lane* lane = parts_.lines.lane_of(leader)) parts_.lines.begin_epoch(*lane->shape);
  parts_.lines.leave(leader);
}

void Endings::cancel(Job& job, const std::shared_ptr<const Request>& asked) {
  parts_.plan.withdraw_claim(job);
  take_out_of_line(job);
  const jobdb::Gang* gang = parts_.jobs.gang(job);
  const bool is_alone = gang == nullptr || !gang->sealed;
  const Job* const named = &job;
  const auto for_gang = is_alone ? nullptr : as_told_to_gang(*asked, job.id);
  for (Job* member : is_alone ? absl::InlinedVector<Job*, 1>{&job} : parts_.jobs.members(job)) {
    // A member that still has a command coming was named too.
    const auto& request = member == named || member->pending_commands > 0 ? asked : for_gang;
    parts_.journal.event(EventKind::cancelling, *member, now()).request = request;
    std::optional<Run> run;
    if (member->run != no_ref) {
      run = close_run(*member, RunState::cancelled, nullptr, now(), Presence::held);
    }
    parts_.journal.event(EventKind::cancelled, *member, now(), run ? &*run : nullptr).request =
        request;
    end_job(*member, JobState::cancelled, nullptr, request);
  }
}

void Endings::reject(const Job& member, std::string_view reason) {
  const FailurePtr failure = jobdb::make_failure(Cause::rejected, reason);
  for (Job* job : parts_.jobs.members(member)) {
    parts_.journal.event(EventKind::failed, *job, now()).failure = failure;
    end_job(*job, JobState::rejected, failure);
  }
}

void Endings::end_attempt(Job& at_fault, Outcome outcome) {
  Retry& retry = outcome.retry;
  if (retry.requeue && !parts_.jobs.is_whole(at_fault)) {
    retry = {.why_not = " Its gang cannot be retried whole, since a member has already finished."};
  }
  FailurePtr for_others = outcome.failure;
  if (at_fault.gang != no_ref && !outcome.concerns_all) {
    for_others =
        reworded({.cause = outcome.failure->cause, .message = outcome.failure->message},
                 fmt::format("Gang member {} ended the attempt: ", to_text(at_fault.id)), "");
  }
  const Job* const culprit = &at_fault;
  const bool was_preempted = outcome.run_state == RunState::preempted;
  for (Job* job : parts_.jobs.members(at_fault)) {
    const bool is_culprit = job == culprit;
    FailurePtr failure = is_culprit ? outcome.failure : for_others;
    const Run run =
        close_run(*job, outcome.run_state, failure, is_culprit ? outcome.at.value_or(now()) : now(),
                  is_culprit ? outcome.presence : Presence::held);
    announce(*job, run, outcome, failure);
    if (!retry.why_not.empty()) failure = reworded(*failure, "", retry.why_not);
    if (!retry.requeue || was_preempted || outcome.run_state == RunState::failed) {
      JobEvent& event = parts_.journal.event(EventKind::failed, *job, now(), &run);
      event.failure = failure;
      event.retryable = retry.requeue;
    }
    if (!retry.requeue) {
      end_job(*job, was_preempted ? JobState::preempted : JobState::failed, failure);
      continue;
    }
    if (is_culprit && retry.new_key) parts_.jobs.change_key(*job, retry.new_key);
    parts_.journal.move(*job, JobState::queued).new_key = is_culprit ? retry.new_key : nullptr;
  }
  if (retry.requeue) parts_.arrivals.add(parts_.jobs.leader(at_fault));
}

void Endings::announce(const Job& job, const Run& run, const Outcome& outcome,
                       const FailurePtr& failure) {
  if (!outcome.event) return;
  JobEvent& event = parts_.journal.event(*outcome.event, job, now(), &run);
  event.failure = failure;
  event.attempted = outcome.attempted;
  if (outcome.preemption == nullptr) return;
  event.preempted_for = outcome.preemption->for_job;
  event.request = outcome.preemption->request;
}

Run Endings::close_run(Job& job, RunState state, FailurePtr failure, Time at, Presence presence) {
  Allocation& allocation = parts_.runs[std::exchange(job.run, no_ref)];
  parts_.journal.close(job, allocation.run, state, at, std::move(failure));
  Run ended = allocation.run;
  parts_.consumption.end(allocation);
  if (state != RunState::preempted) parts_.changes.begin_epoch(*allocation.pool);
  if (state == RunState::succeeded || state == RunState::failed) {
    parts_.aftermath.penalize(allocation);
  }
  if (presence == Presence::gone) {
    parts_.runs.release(allocation);
    return ended;
  }
  parts_.runs.begin_stopping(allocation);
  allocation.job = no_ref;
  allocation.sent_in = parts_.journal.batch();
  parts_.aftermath.await_stop(ended.id);
  parts_.journal.send(Stop{ended.placement->address.executor, ended.id});
  return ended;
}

void Endings::end_job(Job& job, JobState state, FailurePtr failure,
                      std::shared_ptr<const Request> request) {
  JobUpdate& update = parts_.journal.move(job, state);
  update.failure = std::move(failure);
  update.request = std::move(request);
  parts_.ties.end(job);
  parts_.jobs.remove(job);
}

}  // namespace berth::scheduler
