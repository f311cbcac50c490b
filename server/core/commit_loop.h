#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <type_traits>

#include "os/clock.h"
#include "server/core/ledger.h"
#include "spec/config.h"
#include "store/leadership.h"

namespace berth::server {

// Called on the loop's thread, without its lock. They must not block.
struct LoopObservers {
  // Before the batch's waiters, and also for a batch that needed no transaction.
  std::function<void(const store::Batch&)> committed;
  std::function<void(std::chrono::nanoseconds round)> scheduled;
  std::function<void()> stored;
  std::function<void()> commit_failed;
  // A term has begun or ended.
  std::function<void(bool leading)> role_changed;
  // Another server may have committed something.
  std::function<void()> stood_by;
};

// The one thread that writes to Postgres, and the lock around the ledger.
//
// As leader it repeats: run a round, cut a batch, commit it, let the replies go. Commands reach the
// ledger while a batch commits, so the slower the disk, the larger the batches. Otherwise it
// stands by, keeping its nodes and queues fresh. It reconnects by itself.
class CommitLoop {
 public:
  CommitLoop(std::string database_url, const spec::Config& config);
  ~CommitLoop() { stop(); }
  CommitLoop(const CommitLoop&) = delete;
  CommitLoop& operator=(const CommitLoop&) = delete;

  void start(LoopObservers observers);
  // Commits what is pending, and resigns.
  void stop();

  // Fails, saying why, unless this server leads and has loaded the live jobs.
  [[nodiscard]] Status readiness() const;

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

  // For commands, which the next batch commits.
  template <typename Use>
  [[nodiscard]] auto change(const Use& use) {
    auto result = inspect([&](Ledger& ledger, Time now) {
      changed_ = true;
      return use(ledger, now);
    });
    wake_.notify_one();
    return result;
  }

 private:
  template <typename Use>
  std::invoke_result_t<Use, Ledger&, Time> with_ledger(const Use& use, bool needs_jobs) {
    const std::lock_guard lock(mutex_);
    if (!ledger_ || (needs_jobs && !leading_)) return fail(not_ready_reason());
    return use(*ledger_, os::now());
  }

  void run();
  [[nodiscard]] Status serve_session();
  [[nodiscard]] Result<std::optional<store::Term>> stand_by(store::Connection& connection);
  [[nodiscard]] Status lead(store::Connection& connection, const store::Term& term);
  [[nodiscard]] Status commit_batches(store::Connection& connection, const store::Term& term);
  void await_work(std::chrono::steady_clock::time_point renewal);
  [[nodiscard]] Cut run_round(bool with_heartbeats);
  void refresh(store::Connection& connection);
  void step_down(const Error& reason);

  void set_not_ready_reason(Error reason);
  [[nodiscard]] Error not_ready_reason() const;

  const std::string database_url_;
  const spec::Config& config_;
  LoopObservers observers_;
  store::ExecutorRepository repository_;
  std::thread thread_;

  std::mutex mutex_;
  std::condition_variable wake_;
  // Only the loop's thread replaces it.
  std::unique_ptr<Ledger> ledger_;
  bool changed_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> leading_ = false;

  // Apart from the ledger's lock, so that a probe never waits for a round.
  mutable std::mutex reason_mutex_;
  Error not_ready_reason_{ErrorCode::unavailable, "the server is starting; try again in a moment"};
};

}  // namespace berth::server
