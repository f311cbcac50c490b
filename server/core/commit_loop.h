#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <type_traits>

#include "os/clock.h"
#include "server/core/batch_pace.h"
#include "server/core/ledger.h"
#include "server/core/watched_session.h"
#include "server/core/yielding_mutex.h"
#include "spec/configuration/config.h"

namespace berth::server {

// Called on the loop's thread, without its lock. They must not block.
struct LoopObservers {
  // Before the batch's waiters.
  std::function<void(const store::Batch&)> committed;
  std::function<void(std::chrono::nanoseconds round)> scheduled;
  std::function<void()> stored;
  std::function<void()> commit_failed;
  // A term has begun or ended.
  std::function<void(bool leading)> role_changed;
  // Another server may have committed something.
  std::function<void()> stood_by;
};

// All that the loop knows of the world, so that a simulation can stand in for it.
struct Surroundings {
  std::function<Result<std::unique_ptr<store::Session>>()> connect;
  std::function<Time()> now = os::now;
  // A clock that is never set.
  std::function<std::chrono::nanoseconds()> ticks = [] {
    return std::chrono::steady_clock::now().time_since_epoch();
  };
  std::function<std::uint64_t()> seed = os::random_seed;
};

struct Reconfiguration {
  // With the same `leader_lease`.
  std::shared_ptr<const spec::Config> config;
  bool needs_new_engine = false;
  // Called on the loop's thread as it takes effect. It must not block.
  std::function<void()> done;
};

// The one writer to Postgres, and the lock around the ledger.
//
// As leader it repeats: run a round, cut a batch, commit it, let the replies go. Commands reach the
// ledger while a batch commits, so the slower the disk, the larger the batches. Otherwise it
// stands by, keeping its nodes and queues fresh. It reconnects by itself.
class CommitLoop {
 public:
  CommitLoop(Surroundings surroundings, spec::Config config);
  ~CommitLoop() { stop(); }
  CommitLoop(const CommitLoop&) = delete;
  CommitLoop& operator=(const CommitLoop&) = delete;

  // Gives the loop a thread of its own.
  void start(LoopObservers observers);
  // Commits what is pending, and resigns. Waits for that if the loop has a thread.
  void stop();

  // Requires that the one before is done. For a new engine, a leader commits what it has and loads
  // the live jobs again within its term. Commands wait meanwhile, and the old engine answers
  // questions.
  void reconfigure(Reconfiguration next);

  // Instead of `start`: call `step` whenever `pause` has passed. A command may shorten the pause.
  void observe(LoopObservers observers) { observers_ = std::move(observers); }
  [[nodiscard]] Duration pause();
  void step();
  [[nodiscard]] bool has_stopped() const { return stage_ == Stage::stopped; }

  // Each fails, saying why, unless this server leads and has loaded the live jobs; or unless it
  // either does that or stands by, and Postgres answers it.
  [[nodiscard]] Status readiness() const;
  [[nodiscard]] Status health() const;

  // Of the present term, or else of the last.
  [[nodiscard]] std::int64_t epoch() const { return epoch_; }
  [[nodiscard]] Time now() const { return world_.now(); }
  // Changes when a job's pools may have, before any reply says why. It takes no lock.
  [[nodiscard]] std::uint64_t pools_version() const { return pools_version_; }

  // For a caller that is about to hold the lock for long, and may just have done so.
  void let_waiters_pass() const { mutex_.let_waiters_pass(); }

  // Each of these calls `use(Ledger&, Time now)`, which returns a Result, under the lock.

  // For nodes and the catalog, which a standby has too.
  template <typename Use>
  [[nodiscard]] auto peek(const Use& use) {
    return with_ledger(use, /*needs_jobs=*/false);
  }

  // For jobs. What it sees may not be committed yet.
  template <typename Use>
  [[nodiscard]] auto inspect(const Use& use) {
    return with_ledger(use, /*needs_jobs=*/true);
  }

  // For commands, which the next batch commits. They are refused while a commit is overdue.
  template <typename Use>
  [[nodiscard]] std::invoke_result_t<Use, Ledger&, Time> change(const Use& use) {
    BERTH_TRY(check_progress());
    return record(use);
  }

  // The same for what executors say, which waits for as long as the commit may.
  template <typename Use>
  [[nodiscard]] std::invoke_result_t<Use, Ledger&, Time> record(const Use& use) {
    std::unique_lock lock(mutex_);
    // The loop's own thread cannot wait for itself. Its command puts the handover off instead.
    handed_over_.wait(lock, [&] { return !handover_ || handover_ == std::this_thread::get_id(); });
    if (!leading_) return fail(not_ready_reason());
    changed_ = true;
    auto result = use(*ledger_, world_.now());
    lock.unlock();
    wake_.notify_one();
    return result;
  }

 private:
  using Ticks = std::chrono::nanoseconds;

  // What the next step does.
  enum class Stage : std::uint8_t { connect, stand_by, load, cut, store, settle, refresh, stopped };

  template <typename Use>
  std::invoke_result_t<Use, Ledger&, Time> with_ledger(const Use& use, bool needs_jobs) {
    const std::lock_guard lock(mutex_);
    if (!ledger_ || (needs_jobs && !leading_)) return fail(not_ready_reason());
    return use(*ledger_, world_.now());
  }

  // Whoever held the lock may have changed or replaced the ledger, so every unlock calls this.
  void publish_pools_version();

  void await_step();
  [[nodiscard]] Duration pause_while_locked() const;

  [[nodiscard]] Status take_step();
  [[nodiscard]] Status connect();
  [[nodiscard]] Status stand_by();
  [[nodiscard]] Status load();
  [[nodiscard]] Status cut();
  [[nodiscard]] Status store();
  [[nodiscard]] Status settle();
  [[nodiscard]] Status refresh();

  void work_ahead();
  void take_simple_reconfiguration();
  [[nodiscard]] bool continues_handover();
  void adopt_next_config();
  void finish_reconfiguration();
  void end_handover();

  [[nodiscard]] Status end_cycle();
  [[nodiscard]] Status read_executors();
  void start_over(const Error& cause);
  void step_down(const Error& reason);
  [[nodiscard]] Status check_progress() const;
  void set_not_ready_reason(Error reason);
  [[nodiscard]] Error not_ready_reason() const;

  const Surroundings world_;
  const Duration lease_;
  LoopObservers observers_;
  std::thread thread_;

  // Only steps use these, but for the session's `silence`.
  spec::Config config_;
  Stage stage_ = Stage::connect;
  WatchedSession session_{world_.ticks};
  store::Term term_;
  Cut cut_;
  // The batch before, until there is time to free it.
  store::Batch spent_;
  BatchPace pace_{config_.leader_lease};
  // The part of the last commit that did not depend on its size.
  Duration overhead_{0};
  bool is_last_cut_ = false;
  // When the stage is next due, at the latest.
  Ticks due_at_{0};
  Ticks heartbeats_due_at_{0};
  // By both clocks, since only the time of day moves while a machine is suspended.
  std::pair<Ticks, Time> cut_at_;
  std::pair<Ticks, Time> renewed_at_;
  std::string last_logged_;

  YieldingMutex mutex_{[this] { publish_pools_version(); }};
  std::condition_variable_any wake_;
  // Only steps replace it.
  std::unique_ptr<Ledger> ledger_;
  std::pair<const Ledger*, std::uint64_t> published_;
  std::atomic<std::uint64_t> pools_version_ = 0;
  bool changed_ = false;
  // From the last cut of a ledger until its successor is loaded: the thread that takes the steps.
  std::optional<std::thread::id> handover_;
  std::condition_variable_any handed_over_;
  // While the flag is set, the rest belongs to the steps.
  Reconfiguration next_;
  std::atomic<bool> is_reconfiguring_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> leading_ = false;
  std::atomic<bool> standing_by_ = false;
  std::atomic<std::int64_t> epoch_ = 0;

  // Apart from the ledger's lock, so that a probe never waits for a round.
  mutable std::mutex reason_mutex_;
  Error not_ready_reason_{ErrorCode::unavailable, "the server is starting; try again in a moment"};
};

}  // namespace berth::server
