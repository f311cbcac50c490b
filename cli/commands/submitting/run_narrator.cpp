#include "cli/commands/submitting/run_narrator.h"

#include "cli/client/format.h"
#include "cli/client/job_query.h"
#include "cli/framework/output.h"

namespace berth::cli {
namespace {

v1::JobRequest request_for(const v1::JobSummary& job) {
  v1::JobRequest request;
  request.set_job_id(job.job_id());
  return request;
}

}  // namespace

void RunNarrator::update(const v1::JobSummary& job) {
  tell_of_attempts(job);
  tell_of_wait(job);
}

// Attempts may come and go between two looks, so the job's whole history is read.
void RunNarrator::tell_of_attempts(const v1::JobSummary& job) {
  const v1::RunSummary before = std::exchange(latest_run_, job.latest_run());
  const bool is_back_in_queue = job.state() == api::QUEUED && before.state() != latest_run_.state();
  if (latest_run_.run_id() == before.run_id() && !is_back_in_queue) return;
  v1::JobDescription history =
      client_.call<v1::JobDescription>("berth.v1.Jobs/DescribeJob", request_for(job))
          .value_or(v1::JobDescription());
  if (history.runs().empty()) {
    *history.mutable_job() = job;
    *history.add_runs() = latest_run_;
  }
  if (history.job().state() != api::QUEUED) history.mutable_runs()->RemoveLast();
  for (const v1::RunSummary& run : history.runs()) {
    if (run.ended().seconds() == 0 || !told_runs_.insert(run.run_id()).second) continue;
    if (run.failure_category() == "deadline_exceeded") {
      note(fmt::format("berth: job {} reached its time limit, and will start again", job.job_id()));
      continue;
    }
    note(fmt::format("berth: job {} {}, and will start again: {}", job.job_id(),
                     run.state() == api::RUN_STATE_PREEMPTED ? "was preempted" : "lost an attempt",
                     run.reason()));
  }
}

void RunNarrator::tell_of_wait(const v1::JobSummary& job) {
  const Time now = os::now();
  if (job.state() == api::RUNNING || has_ended(job.state())) {
    next_ = now + first_delay;
    return;
  }
  if (now < next_) return;
  next_ = now + std::chrono::seconds(15);
  const auto why = client_.call<v1::Explanation>("berth.v1.Jobs/ExplainJob", request_for(job));
  if (!why || why->summary() == std::exchange(last_said_, why->summary())) return;
  note(fmt::format("berth: job {}: {}", job.job_id(), why->summary()));
}

}  // namespace berth::cli
