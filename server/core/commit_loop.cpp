#include "server/core/commit_loop.h"

#include "os/log.h"
#include "store/batch_writer.h"
#include "store/live_jobs.h"

namespace berth::server {
namespace {

using Steady = std::chrono::steady_clock;

constexpr Duration renewal_period = store::leader_lease / 5;
constexpr Duration election_period{250};
constexpr Duration reconnect_pause{500};

// Jobs of the last batch before a crash never reached the engine, so they are admitted rather
// than restored: one of them may have to be rejected.
Status load_jobs(store::Connection& connection, const store::Term& term, Engine& engine) {
  const Time now = os::now();
  const auto first_unjudged = static_cast<SpecId>(term.first_unjudged_pack * store::specs_per_pack);
  std::vector<NewJob> unjudged;
  std::size_t count = 0;
  BERTH_TRY(store::read_live_jobs(
      connection, [&](const NewJob& job, const JobProgress& progress, const Run* run) {
        ++count;
        if (job.spec >= first_unjudged) {
          unjudged.push_back(job);
        } else {
          engine.restore(job, progress, run, now);
        }
      }));
  std::ranges::sort(unjudged, {}, &NewJob::id);
  engine.admit(unjudged, now);
  log::info("leading", {{"epoch", term.epoch},
                        {"live_jobs", count},
                        {"loaded_in", format_duration(os::now() - now)}});
  return {};
}

}  // namespace

CommitLoop::CommitLoop(std::string database_url, const spec::Config& config)
    : database_url_(std::move(database_url)), config_(config) {}

void CommitLoop::start(LoopObservers observers) {
  observers_ = std::move(observers);
  thread_ = std::thread([this] { run(); });
}

void CommitLoop::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

Status CommitLoop::readiness() const {
  if (leading_) return {};
  return fail(not_ready_reason());
}

void CommitLoop::run() {
  std::string last_logged;
  while (!stopping_) {
    const Status session = serve_session();
    if (session) continue;
    const std::string& cause = session.error().message;
    set_not_ready_reason({ErrorCode::unavailable, cause});
    if (std::exchange(last_logged, cause) != cause) log::error("not serving", {{"cause", cause}});
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, reconnect_pause, [&] { return stopping_.load(); });
  }
}

Status CommitLoop::serve_session() {
  BERTH_ASSIGN(const auto connection, store::Connection::open(database_url_));
  repository_ = {};
  BERTH_ASSIGN(const std::optional<store::Term> term, stand_by(*connection));
  return term ? lead(*connection, *term) : Status();
}

// Returns a term, or nothing if the server stops first.
Result<std::optional<store::Term>> CommitLoop::stand_by(store::Connection& connection) {
  std::int64_t catalog_version = -1;
  while (!stopping_) {
    BERTH_ASSIGN(const std::optional<store::Term> term, store::try_to_lead(connection));
    if (term) {
      BERTH_TRY(connection.run("UNLISTEN *"));
      return term;
    }
    if (catalog_version < 0) {
      log::info("standing by while another server leads");
      set_not_ready_reason({ErrorCode::unavailable,
                            "this server is standing by while another leads; call the leader"});
      BERTH_TRY(store::listen_to_leader(connection));
    }
    BERTH_ASSIGN(const std::int64_t version, store::read_catalog_version(connection));
    if (std::exchange(catalog_version, version) != version) {
      BERTH_ASSIGN(const store::Catalog catalog, store::read_catalog(connection));
      const std::lock_guard lock(mutex_);
      if (!ledger_) ledger_ = std::make_unique<Ledger>(config_.scheduling, 0, os::now());
      ledger_->replace_catalog(catalog, os::now());
    }
    refresh(connection);
    observers_.stood_by();
    BERTH_TRY(connection.await_notification(election_period));
  }
  return std::nullopt;
}

Status CommitLoop::lead(store::Connection& connection, const store::Term& term) {
  set_not_ready_reason({ErrorCode::unavailable, "the server is loading jobs; try again shortly"});
  auto ledger = std::make_unique<Ledger>(config_.scheduling, os::random_seed(), os::now());
  BERTH_ASSIGN(auto executors, repository_.refresh(connection));
  BERTH_ASSIGN(const store::Catalog catalog, store::read_catalog(connection));
  ledger->refresh(std::move(executors), os::now());
  ledger->replace_catalog(catalog, os::now());
  BERTH_TRY(load_jobs(connection, term, ledger->engine()));
  {
    const std::lock_guard lock(mutex_);
    ledger_.swap(ledger);
    leading_ = changed_ = true;
  }
  observers_.role_changed(true);

  if (const Status led = commit_batches(connection, term); !led) {
    observers_.commit_failed();
    return led;
  }
  step_down({ErrorCode::unavailable, "the server is stopping; try again shortly"});
  return store::resign(connection, term);
}

Status CommitLoop::commit_batches(store::Connection& connection, const store::Term& term) {
  store::BatchWriter writer(connection, term);
  Steady::time_point renewal = Steady::now();
  for (bool last = false; !last;) {
    await_work(renewal);
    last = stopping_;
    const bool renew = Steady::now() >= renewal;
    Cut cut = run_round(renew);
    if (renew || cut.batch.has_writes()) {
      if (const Status committed = writer.commit(cut.batch); !committed) {
        const Error reason{ErrorCode::unavailable,
                           committed.error().message + ". The change may or may not be stored"};
        step_down(reason);
        cut.settle(fail(reason));
        return committed;
      }
      observers_.stored();
    }
    if (renew) renewal = Steady::now() + renewal_period;

    if (!cut.batch.submissions.empty()) {
      const std::lock_guard lock(mutex_);
      ledger_->admit(cut.batch, os::now());
    }
    if (!cut.batch.executor_edits.empty() ||
        os::now() - ledger_->refreshed_at() >= config_.refresh_period) {
      refresh(connection);
    }
    observers_.committed(cut.batch);
    cut.settle({});
  }
  return {};
}

// Waits for a command, the engine's next timer or the renewal, whichever comes first.
void CommitLoop::await_work(Steady::time_point renewal) {
  std::unique_lock lock(mutex_);
  Steady::time_point deadline = renewal;
  if (const std::optional<Time> wakeup = ledger_->next_wakeup()) {
    const Duration pause = std::clamp(*wakeup - os::now(), Duration(0), renewal_period);
    deadline = std::min(deadline, Steady::now() + pause);
  }
  wake_.wait_until(lock, deadline, [&] { return changed_ || stopping_; });
}

Cut CommitLoop::run_round(bool with_heartbeats) {
  std::unique_lock lock(mutex_);
  changed_ = false;
  const Steady::time_point began = Steady::now();
  Cut cut = ledger_->cut(os::now(), with_heartbeats);
  lock.unlock();
  observers_.scheduled(Steady::now() - began);
  return cut;
}

void CommitLoop::refresh(store::Connection& connection) {
  Result<std::vector<ExecutorRecord>> executors = repository_.refresh(connection);
  if (!executors) {
    log::warning("keeping the last good nodes", {{"cause", executors.error().message}});
    return;
  }
  const std::lock_guard lock(mutex_);
  ledger_->refresh(std::move(*executors), os::now());
}

void CommitLoop::step_down(const Error& reason) {
  set_not_ready_reason(reason);
  std::unique_lock lock(mutex_);
  leading_ = false;
  const std::unique_ptr<Ledger> dropped = std::move(ledger_);
  lock.unlock();
  observers_.role_changed(false);
  dropped->abandon(reason);
}

void CommitLoop::set_not_ready_reason(Error reason) {
  const std::lock_guard lock(reason_mutex_);
  not_ready_reason_ = std::move(reason);
}

Error CommitLoop::not_ready_reason() const {
  const std::lock_guard lock(reason_mutex_);
  return not_ready_reason_;
}

}  // namespace berth::server
