#include "server/core/ledger.h"

#include <algorithm>

#include "model/text.h"
#include "spec/wire/queue_tree.h"
#include "spec/wire/window_values.h"
#include "spec/wire/wire_values.h"

#include <fmt/ranges.h>

namespace berth::server {
namespace {

// Leases and reports share a batch with submissions, so a flood of those must not make it long.
constexpr std::size_t submitted_jobs_per_batch = 5000;
// A full batch grows by one of these, so that a few jobs need not wait a commit behind a thousand.
constexpr std::size_t parts_of_batch_for_small_requests = 16;
// Of large arrays: with each submission, and in each batch that follows.
constexpr std::size_t tasks_per_batch = 2500;
// Pending, running and ended, which a batch stores as one change.
constexpr std::size_t reports_per_run = 3;
constexpr std::size_t reports_per_turn = 16 * reports_per_run;
// Runs that start faster than their ends are taken in pile up, and every listing has them all.
constexpr std::size_t runs_ended_per_run_started = 2;
// Working ahead leaves one of these for the jobs that the commit brings.
constexpr std::size_t parts_of_batch = 4;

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
  merge_edits(into.windows, edits.windows, keep_deletions);
}

template <typename Map>
void add_deletions(Map& edits, const Map& held) {
  for (const auto& [name, value] : held) edits.try_emplace(name);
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

std::string Ledger::default_namespace(std::string_view queue) const {
  return spec::default_namespace_of(spec::lineage_of(catalog_.queues, queue));
}

Status Ledger::require_leaf(std::string_view queue) const {
  const std::vector<std::string> children = engine_.children_of(queue, 5);
  if (children.empty()) return {};
  return fail(ErrorCode::failed_precondition,
              "queue {} has children, so it takes no jobs; use a queue below it, such as: {}",
              queue, fmt::join(children, ", "));
}

std::uint64_t Ledger::jobs_to_come(std::string_view queue) const {
  const auto unadmitted = unadmitted_.find(queue);
  return backlog_.count(queue) + (unadmitted == unadmitted_.end() ? 0 : unadmitted->second);
}

const ExecutorRecord* Ledger::executor(std::string_view name) const {
  const auto name_of = [](const ExecutorRecord& record) -> std::string_view {
    return record.shape->name;
  };
  const auto found = std::ranges::lower_bound(executors_, name, {}, name_of);
  return found != executors_.end() && name_of(*found) == name ? &*found : nullptr;
}

void Ledger::refresh(std::vector<ExecutorRecord> executors, Time now) {
  const auto shape = &ExecutorRecord::shape;
  if (!std::ranges::equal(executors, executors_, {}, shape, shape)) ++edits_;
  executors_ = std::move(executors);
  engine_.refresh(executors_, now);
  refreshed_at_ = now;
}

void Ledger::replace_catalog(const store::Catalog& stored, Time now) {
  store::Catalog edits = stored;
  add_deletions(edits.queues, catalog_.queues);
  add_deletions(edits.retry_policies, catalog_.retry_policies);
  add_deletions(edits.cordons, catalog_.cordons);
  add_deletions(edits.windows, catalog_.windows);
  // Only a queue with jobs can fail to go, and a ledger that holds jobs writes the catalog itself.
  BERTH_CHECK(apply_catalog_edits(edits, now).has_value());
}

void Ledger::restore(const store::LiveArray& array) {
  engine_.admit(array.array);
  backlog_.add(array.rest);
}

Status Ledger::edit_catalog(const store::Catalog& edits, Time now) {
  BERTH_TRY(apply_catalog_edits(edits, now));
  merge_catalog(next_.batch.catalog_edits, edits, /*keep_deletions=*/true);
  return {};
}

Status Ledger::apply_catalog_edits(const store::Catalog& edits, Time now) {
  ++edits_;
  for (const auto& [name, queue] : edits.queues) {
    if (queue) continue;
    if (backlog_.count(name) > 0) {
      return fail(ErrorCode::failed_precondition,
                  "queue {} has an array that has not ended; cancel it first", name);
    }
    BERTH_TRY(engine_.remove_queue(name));
  }
  std::vector<QueueSpec> queues;
  for (const auto& [name, queue] : edits.queues) {
    if (queue) queues.push_back(spec::to_queue(*queue));
  }
  engine_.put_queues(std::move(queues), now);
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
  for (const auto& [name, message] : edits.windows) {
    if (!message) {
      engine_.remove_window(name, now);
    } else if (auto window = spec::to_window(*message)) {
      engine_.put_window(std::move(*window), now);
    }
  }
  merge_catalog(catalog_, edits, /*keep_deletions=*/false);
  return {};
}

void Ledger::drop_past_windows(Time now) {
  store::Catalog edits;
  for (const auto& [name, window] : catalog_.windows) {
    if (spec::end_of(*window) <= now) edits.windows[name] = nullptr;
  }
  if (!edits.empty()) BERTH_CHECK(edit_catalog(edits, now).has_value());
}

void Ledger::submit(store::Submission submission, SubmitWaiter waiter, Time now) {
  std::size_t tasks_left = std::min(tasks_per_batch, batch_limit_);
  for (store::SubmittedJob& submitted : submission.jobs) {
    const ArrayIndices* indices = submitted.array.indices.get();
    submitted.job.id =
        indices == nullptr ? job_ids_.next_job(now) : job_ids_.next_array(indices->size(), now);
    if (indices == nullptr) continue;
    // The first task holds the array's client id.
    submitted.first_tasks = std::clamp<std::size_t>(tasks_left, 1, indices->size());
    tasks_left -= std::min<std::size_t>(tasks_left, submitted.first_tasks);
  }
  count_unadmitted(submission, 1);
  std::string sender;
  if (!submission.jobs.empty()) {
    const store::SubmittedJob& first = submission.jobs.front();
    sender = fmt::format("{}\n{}", first.job.job_set->queue, first.owner());
  }
  submissions_.add(sender, {std::move(submission), std::move(waiter)});
}

void Ledger::count_unadmitted(const store::Submission& submission, int sign) {
  const JobSet* job_set = nullptr;
  std::uint64_t* count = nullptr;
  for (const store::SubmittedJob& each : submission.jobs) {
    if (std::exchange(job_set, each.job.job_set.get()) != each.job.job_set.get()) {
      count = &unadmitted_[job_set->queue];
    }
    *count += sign * std::int64_t{each.array.indices ? each.array.indices->size() : 1};
  }
}

void Ledger::give_order(const JobSelector& jobs, const Order& order, Waiter waiter, Time now) {
  order(engine_, jobs, now);
  order_waiters_.push_back({std::move(waiter), backlog_.keep(jobs, order)});
}

void Ledger::take_reports(const std::string& sender, ReportSource reports, Waiter waiter,
                          Time now) {
  waiting_reports_.add(sender, {std::move(reports), std::move(waiter)});
  record_waiting_reports(now);
}

void Ledger::record_waiting_reports(Time now) {
  const std::size_t most = batch_limit_ * reports_per_run * runs_ended_per_run_started;
  std::size_t room = most - std::min(most, reports_in_batch_);
  while (room > 0 && !waiting_reports_.empty()) {
    std::size_t turn = std::min(room, reports_per_turn);
    room -= turn;
    const bool is_done = waiting_reports_.next().first(*this, turn, now);
    room += turn;
    is_done ? after_commit(waiting_reports_.take().second) : waiting_reports_.pass();
  }
  reports_in_batch_ = most - room;
}

bool Ledger::work_ahead(Time now) {
  record_waiting_reports(now);
  if (engine_.next_wakeup().value_or(Time::max()) > now) return false;
  engine_.limit_changes(batch_limit_ - batch_limit_ / parts_of_batch);
  engine_.schedule(now);
  return has_worked_ahead_ = true;
}

std::optional<Time> Ledger::next_wakeup() const {
  const bool work_left = verdicts_due_ || has_worked_ahead_ || !waiting_reports_.empty() ||
                         !submissions_.empty() || !order_waiters_.empty() || !backlog_.empty();
  return work_left ? Time{} : engine_.next_wakeup();
}

Cut Ledger::cut(Time now, bool with_heartbeats) {
  record_waiting_reports(now);
  reports_in_batch_ = 0;
  drop_past_windows(now);
  engine_.limit_changes(batch_limit_ /
                        (std::exchange(has_worked_ahead_, false) ? parts_of_batch : 1));
  engine_.schedule(now);
  next_.batch.changes = engine_.take_changes();
  next_.batch.catalog_edits.health = engine_.take_health_changes();
  verdicts_due_ = false;
  take_submissions();
  next_.batch.later_tasks = backlog_.take(std::min(tasks_per_batch, batch_limit_));
  if (!engine_.has_unfinished_orders()) {
    for (OrderWaiter& each : std::exchange(order_waiters_, {})) {
      each.standing_order.expired() ? after_commit(std::move(each.waiter))
                                    : order_waiters_.push_back(std::move(each));
    }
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
  const auto add_to_batch = [&](WaitingSubmission next) {
    after_commit([index = taken.size(), waiter = std::move(next.waiter)](const auto& batch) {
      waiter(batch.map([&](const store::Batch* stored) { return &stored->submissions[index]; }));
    });
    taken.push_back(std::move(next.submission));
  };
  const std::size_t most = std::min(submitted_jobs_per_batch, batch_limit_);
  for (std::size_t jobs = 0; jobs < most && !submissions_.empty();) {
    jobs += submissions_.next().submission.size();
    add_to_batch(submissions_.take());
  }
  std::size_t room = most / parts_of_batch_for_small_requests;
  const auto is_small = [&](const WaitingSubmission& next) {
    const std::size_t jobs = next.submission.size();
    if (jobs > room) return false;
    room -= jobs;
    return true;
  };
  for (WaitingSubmission& each : submissions_.take_out_of_turn(is_small)) {
    add_to_batch(std::move(each));
  }
}

void Ledger::admit(const store::Batch& committed, Time now) {
  engine_.learn(committed.parent_endings);
  for (const store::Submission& submission : committed.submissions) {
    count_unadmitted(submission, -1);
    for (const store::SubmittedJob& each : submission.jobs) {
      if (each.duplicate || !each.array.indices) continue;
      engine_.admit(NewArray{each.job.id, each.array, each.job.conditions});
      store::TaskRange rest = submission.first_tasks_of(each);
      rest.first.id = task_id(rest.array, rest.count);
      rest.count = rest.indices->size() - rest.count;
      backlog_.add(std::move(rest));
    }
  }
  committed.for_each_new_job([&](const NewJob& job) {
    engine_.admit({&job, 1}, now);
    verdicts_due_ = true;
  });
  for (const store::TaskRange& tasks : committed.later_tasks)
    backlog_.admitted(tasks, engine_, now);
}

void Ledger::take_over_from(Ledger& earlier, Time now) {
  job_ids_ = earlier.job_ids_;
  submissions_ = std::exchange(earlier.submissions_, {});
  submissions_.for_each([&](const auto& waiting) { count_unadmitted(waiting.submission, 1); });
  waiting_reports_ = std::exchange(earlier.waiting_reports_, {});
  heartbeats_ = std::move(earlier.heartbeats_);
  engine_.take_over_from(earlier.engine_, now);
}

void Ledger::abandon(const Error& reason) {
  while (!submissions_.empty()) submissions_.take().waiter(fail(reason));
  while (!waiting_reports_.empty()) waiting_reports_.take().second(fail(reason));
  for (OrderWaiter& each : std::exchange(order_waiters_, {})) after_commit(std::move(each.waiter));
  std::exchange(next_, {}).settle(fail(reason));
}

}  // namespace berth::server
