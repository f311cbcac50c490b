#include "server/core/ledger.h"

#include <algorithm>

#include "model/text.h"
#include "spec/wire/wire_values.h"

namespace berth::server {
namespace {

// Leases and reports share a batch with submissions, so a flood of those must not make it long.
constexpr std::size_t submitted_jobs_per_batch = 5000;
// Pending, running and ended, which a batch stores as one change.
constexpr std::size_t reports_per_run = 3;

template <typename Map>
void merge_edits(Map& into, const Map& edits, bool keep_deletions) {
  for (const auto& [name, value] : edits) {
    if (value || keep_deletions) {
      into[name] = value;
    } else {
      into.erase(name);
    }
  }
}

void merge_catalog(store::Catalog& into, const store::Catalog& edits, bool keep_deletions) {
  merge_edits(into.queues, edits.queues, keep_deletions);
  merge_edits(into.retry_policies, edits.retry_policies, keep_deletions);
  merge_edits(into.cordons, edits.cordons, keep_deletions);
}

template <typename Map>
void add_deletions(Map& edits, const Map& held) {
  for (const auto& [name, value] : held) edits.try_emplace(name);
}

const std::string& queue_of(const store::Submission& submission) {
  return submission.jobs.front().job.job_set->queue;
}

}  // namespace

void Cut::settle(const Status& outcome) const {
  const Result<const store::Batch*> result = outcome.map([&] { return &batch; });
  for (const Waiter& waiter : waiters) waiter(result);
  for (const Waiter& waiter : refresh_waiters) waiter(result);
}

Ledger::Ledger(const SchedulingConfig& config, std::uint64_t seed, Time now)
    : engine_(config, seed, now), job_ids_(~seed) {}

Result<store::QueuePtr> Ledger::queue(std::string_view name) const {
  const auto found = catalog_.queues.find(name);
  if (found != catalog_.queues.end()) return found->second;
  return fail(ErrorCode::not_found,
              "queue \"{0}\" does not exist; create it with: berth queue create {0}",
              printable(clean_text(name, 200)));
}

std::uint64_t Ledger::queued_jobs(std::string_view queue) const {
  const auto unadmitted = unadmitted_.find(queue);
  return engine_.queued_jobs(queue) + (unadmitted == unadmitted_.end() ? 0 : unadmitted->second);
}

const ExecutorRecord* Ledger::executor(std::string_view name) const {
  const auto name_of = [](const ExecutorRecord& record) -> std::string_view {
    return record.shape->name;
  };
  const auto found = std::ranges::lower_bound(executors_, name, {}, name_of);
  return found != executors_.end() && name_of(*found) == name ? &*found : nullptr;
}

void Ledger::refresh(std::vector<ExecutorRecord> executors, Time now) {
  executors_ = std::move(executors);
  engine_.refresh(executors_, now);
  refreshed_at_ = now;
}

void Ledger::replace_catalog(const store::Catalog& stored, Time now) {
  store::Catalog edits = stored;
  add_deletions(edits.queues, catalog_.queues);
  add_deletions(edits.retry_policies, catalog_.retry_policies);
  add_deletions(edits.cordons, catalog_.cordons);
  // Only a queue with jobs can fail to go, and a ledger that holds jobs writes the catalog itself.
  BERTH_CHECK(apply_catalog_edits(edits, now).has_value());
}

Status Ledger::edit_catalog(const store::Catalog& edits, Time now) {
  BERTH_TRY(apply_catalog_edits(edits, now));
  merge_catalog(next_.batch.catalog_edits, edits, /*keep_deletions=*/true);
  return {};
}

Status Ledger::apply_catalog_edits(const store::Catalog& edits, Time now) {
  for (const auto& [name, queue] : edits.queues) {
    if (!queue) {
      BERTH_TRY(engine_.remove_queue(name));
    }
  }
  for (const auto& [name, queue] : edits.queues) {
    if (queue) engine_.put_queue(spec::to_queue(*queue), now);
  }
  for (const auto& [name, message] : edits.retry_policies) {
    engine_.remove_retry_policy(name);
    if (!message) continue;
    if (auto policy = spec::to_retry_policy(*message)) engine_.put_retry_policy(std::move(*policy));
  }
  for (const auto& [address, cordon] : edits.cordons) {
    if (cordon) {
      engine_.cordon(*cordon);
    } else {
      engine_.uncordon(address);
    }
  }
  merge_catalog(catalog_, edits, /*keep_deletions=*/false);
  return {};
}

void Ledger::submit(store::Submission submission, SubmitWaiter waiter, Time now) {
  for (store::SubmittedJob& submitted : submission.jobs) submitted.job.id = job_ids_.next_job(now);
  if (!submission.jobs.empty()) unadmitted_[queue_of(submission)] += submission.jobs.size();
  submissions_.push_back({std::move(submission), std::move(waiter)});
}

void Ledger::take_reports(ReportSource reports, Waiter waiter, Time now) {
  waiting_reports_.emplace_back(std::move(reports), std::move(waiter));
  record_waiting_reports(now);
}

void Ledger::record_waiting_reports(Time now) {
  const std::size_t most = batch_limit_ * reports_per_run;
  std::size_t room = most - std::min(most, reports_in_batch_);
  for (; !waiting_reports_.empty(); waiting_reports_.pop_front()) {
    auto& [reports, waiter] = waiting_reports_.front();
    if (!reports(*this, room, now)) break;
    after_commit(std::move(waiter));
  }
  reports_in_batch_ = most - room;
}

void Ledger::limit_batches(std::size_t jobs) {
  batch_limit_ = jobs;
  engine_.limit_changes(jobs);
}

std::optional<Time> Ledger::next_wakeup() const {
  const bool work_left = verdicts_due_ || !waiting_reports_.empty() || !submissions_.empty() ||
                         !order_waiters_.empty();
  return work_left ? Time{} : engine_.next_wakeup();
}

Cut Ledger::cut(Time now, bool with_heartbeats) {
  record_waiting_reports(now);
  reports_in_batch_ = 0;
  engine_.schedule(now);
  next_.batch.changes = engine_.take_changes();
  verdicts_due_ = false;
  take_submissions();
  if (!engine_.has_unfinished_orders()) {
    for (Waiter& waiter : std::exchange(order_waiters_, {})) after_commit(std::move(waiter));
  }
  if (with_heartbeats) {
    for (const auto& [executor, heard_at] : std::exchange(heartbeats_, {})) {
      Time& stored = next_.batch.executor_edits[executor].heard_at;
      stored = std::max(stored, heard_at);
    }
  }
  return std::exchange(next_, {});
}

void Ledger::take_submissions() {
  std::vector<store::Submission>& taken = next_.batch.submissions;
  for (std::size_t jobs = 0;
       jobs < std::min(submitted_jobs_per_batch, batch_limit_) && !submissions_.empty();
       submissions_.pop_front()) {
    auto& [submission, waiter] = submissions_.front();
    jobs += submission.jobs.size();
    after_commit([index = taken.size(), waiter = std::move(waiter)](const auto& batch) {
      waiter(batch.map([&](const store::Batch* stored) { return &stored->submissions[index]; }));
    });
    taken.push_back(std::move(submission));
  }
}

void Ledger::admit(const store::Batch& committed, Time now) {
  std::vector<NewJob> jobs;
  for (const store::Submission& submission : committed.submissions) {
    if (!submission.jobs.empty()) unadmitted_[queue_of(submission)] -= submission.jobs.size();
    for (const store::SubmittedJob& submitted : submission.jobs) {
      if (!submitted.duplicate) jobs.push_back(submitted.job);
    }
  }
  if (jobs.empty()) return;
  engine_.admit(jobs, now);
  verdicts_due_ = true;
}

void Ledger::abandon(const Error& reason) {
  for (const WaitingSubmission& waiting : std::exchange(submissions_, {})) {
    waiting.waiter(fail(reason));
  }
  for (const auto& [reports, waiter] : std::exchange(waiting_reports_, {})) waiter(fail(reason));
  for (Waiter& waiter : std::exchange(order_waiters_, {})) after_commit(std::move(waiter));
  std::exchange(next_, {}).settle(fail(reason));
}

}  // namespace berth::server
