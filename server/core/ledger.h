#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "server/core/task_backlog.h"
#include "server/core/turns.h"
#include "store/jobs/arrays.h"

namespace berth::server {

// Called once a change is committed, or with the reason that it may not be.
using Waiter = std::function<void(const Result<const store::Batch*>&)>;
using SubmitWaiter = std::function<void(const Result<const store::Submission*>&)>;

class Ledger;

// Records up to `room` of an executor's reports, and takes their number off it. Returns whether
// none is left.
using ReportSource = std::function<bool(Ledger&, std::size_t& room, Time now)>;

// A batch to commit, and those who wait for it.
struct Cut {
  store::Batch batch;
  std::vector<Waiter> waiters;
  // They also wait until the batch's executor edits are read back.
  std::vector<Waiter> refresh_waiters;

  void settle(const Status& outcome) const;
};

// All that a server holds in memory: the engine, the catalog, and what has yet to be committed.
//
// It does no I/O, reads no clock and is not thread-safe. Its owner cuts a batch, commits it, calls
// `admit`, and only then cuts the next. Commands may come in between. After a failed commit the
// whole ledger is dropped.
class Ledger {
 public:
  Ledger(const SchedulingConfig& config, std::uint64_t seed, Time now);

  [[nodiscard]] Engine& engine() { return engine_; }
  // With the edits that are not yet committed.
  [[nodiscard]] const store::Catalog& catalog() const { return catalog_; }
  // Fails with the command that creates the queue.
  [[nodiscard]] Result<store::QueuePtr> queue(std::string_view name) const;
  // Its own or the nearest ancestor's. Empty if there is none, or no such queue.
  [[nodiscard]] std::string default_namespace(std::string_view queue) const;
  [[nodiscard]] Status require_leaf(std::string_view queue) const;
  // Both count those that are submitted and not yet committed.
  [[nodiscard]] std::uint64_t queued_jobs(std::string_view queue) const {
    return engine_.queued_jobs(queue) + jobs_to_come(queue);
  }
  [[nodiscard]] std::uint64_t live_jobs(std::string_view queue) const {
    return engine_.live_jobs(queue) + jobs_to_come(queue);
  }
  // As of the last refresh; null if unknown.
  [[nodiscard]] const ExecutorRecord* executor(std::string_view name) const;
  [[nodiscard]] const std::vector<ExecutorRecord>& executors() const { return executors_; }
  [[nodiscard]] Time refreshed_at() const { return refreshed_at_; }
  // Rises with every change of the nodes or the queues that could change a job's pools.
  [[nodiscard]] std::uint64_t pools_version() const { return edits_ + engine_.fleet_revision(); }

  // Adds to the answers that were given again without the engine, and gives their sum. It is kept
  // here so that it starts again when the engine's own counters do.
  std::uint64_t count_reused_answers(std::uint64_t more) { return reused_answers_ += more; }

  // These three take what was read from the store.
  void refresh(std::vector<ExecutorRecord> executors, Time now);
  void replace_catalog(const store::Catalog& stored, Time now);
  void restore(const store::LiveArray& array);

  // Changes the catalog. Refuses to delete a queue that has live jobs, and then changes nothing
  // more.
  [[nodiscard]] Status edit_catalog(const store::Catalog& edits, Time now);
  // Deletes the maintenance windows that are over. Every cut does.
  void drop_past_windows(Time now);
  // Gives the jobs their ids. The engine sees them only once they are committed.
  void submit(store::Submission submission, SubmitWaiter waiter, Time now);
  // Records as many as the next batch has room for, and the rest in later ones. Those of one sender
  // keep their order.
  void take_reports(const std::string& sender, ReportSource reports, Waiter waiter, Time now);
  // Stored with the next renewal, so that heartbeats cause no commits of their own.
  void heard_from(const std::string& executor, Time now) { heartbeats_[executor] = now; }
  // For what the engine has no part in.
  [[nodiscard]] store::Batch& next_batch() { return next_.batch; }

  // Waits for all that has happened so far.
  void after_commit(Waiter waiter) { next_.waiters.push_back(std::move(waiter)); }
  // For whoever has put an executor's edit in the next batch: also waits until `executor` and the
  // engine show it.
  void after_refresh(Waiter waiter) { next_.refresh_waiters.push_back(std::move(waiter)); }
  // Also waits for orders that take several rounds.
  void after_orders(Waiter waiter) { order_waiters_.push_back({std::move(waiter)}); }
  // Carries the order out, also on tasks that are still to come, and then waits likewise.
  void give_order(const JobSelector& jobs, const Order& order, Waiter waiter, Time now);

  // About how many jobs a batch may lease, how many it may submit, and half as many as it may
  // report on.
  void limit_batches(std::size_t jobs) { batch_limit_ = jobs; }
  // When a cut is next needed if no command comes.
  [[nodiscard]] std::optional<Time> next_wakeup() const;
  // While a batch commits: runs a round for the next, if work is left over. Returns whether it did.
  bool work_ahead(Time now);
  // Runs a round and takes what is ready to be committed.
  [[nodiscard]] Cut cut(Time now, bool with_heartbeats);
  void admit(const store::Batch& committed, Time now);
  // Whether it is carrying out a command that is not stored.
  [[nodiscard]] bool has_open_orders() const {
    return !order_waiters_.empty() || engine_.has_unfinished_orders();
  }
  // Takes what waits for later batches, and what its engine alone knows, from a ledger whose last
  // cut is committed and which has had no command since.
  void take_over_from(Ledger& earlier, Time now);
  // Fails everyone who still waits.
  void abandon(const Error& reason);

 private:
  struct WaitingSubmission {
    store::Submission submission;
    SubmitWaiter waiter;
  };

  struct OrderWaiter {
    Waiter waiter;
    std::weak_ptr<const void> standing_order;
  };

  [[nodiscard]] Status apply_catalog_edits(const store::Catalog& edits, Time now);
  [[nodiscard]] std::uint64_t jobs_to_come(std::string_view queue) const;
  void take_submissions();
  void count_unadmitted(const store::Submission& submission, int sign);
  void record_waiting_reports(Time now);

  Engine engine_;
  IdSource job_ids_;
  store::Catalog catalog_;
  std::vector<ExecutorRecord> executors_;
  Time refreshed_at_;
  // Of the catalog, and of the executors' shapes.
  std::uint64_t edits_ = 0;
  std::uint64_t reused_answers_ = 0;

  Cut next_;
  Turns<WaitingSubmission> submissions_;
  Turns<std::pair<ReportSource, Waiter>> waiting_reports_;
  std::size_t batch_limit_ = SIZE_MAX / 8;
  std::size_t reports_in_batch_ = 0;
  // By queue, the jobs between `submit` and `admit`.
  std::map<std::string, std::uint64_t, std::less<>> unadmitted_;
  TaskBacklog backlog_;
  std::vector<OrderWaiter> order_waiters_;
  std::map<std::string, Time> heartbeats_;
  bool verdicts_due_ = false;
  bool has_worked_ahead_ = false;
};

}  // namespace berth::server
