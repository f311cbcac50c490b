#include "server/core/commit_loop.h"

#include <algorithm>

#include "os/log.h"

namespace berth::server {
namespace {

constexpr Duration election_period{250};
constexpr Duration reconnect_pause{250};
constexpr Duration longest_load = std::chrono::minutes(10);
constexpr int renewals_per_lease = 5;
constexpr std::size_t jobs_per_sign_of_progress = 256;

// Jobs of the last batch before a crash never reached the engine, so they are admitted rather
// than restored: one of them may have to be rejected. Gives the number of jobs.
Result<std::size_t> load_jobs(WatchedSession& session, const store::Term& term, Ledger& ledger,
                              Time now) {
  const auto first_unjudged = static_cast<SpecId>(term.first_unjudged_pack * store::specs_per_pack);
  std::vector<NewJob> unjudged;
  std::size_t count = 0;
  const auto take_job = [&](const NewJob& job, const JobProgress& progress, const Run* run) {
    if (++count % jobs_per_sign_of_progress == 0) session.note_progress();
    if (job.spec >= first_unjudged) {
      unjudged.push_back(job);
    } else {
      ledger.engine().restore(job, progress, run, now);
    }
  };
  BERTH_TRY(session->read_live_jobs(
      {[&](const store::LiveArray& array) { ledger.restore(array); }, take_job}));
  ledger.engine().admit(unjudged, now);
  return count;
}

}  // namespace

CommitLoop::CommitLoop(Surroundings surroundings, spec::Config config)
    : world_(std::move(surroundings)), lease_(config.leader_lease), config_(std::move(config)) {}

void CommitLoop::start(LoopObservers observers) {
  observe(std::move(observers));
  thread_ = std::thread([this] {
    while (!has_stopped()) {
      await_step();
      step();
    }
  });
}

void CommitLoop::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void CommitLoop::reconfigure(Reconfiguration next) {
  {
    const std::lock_guard lock(mutex_);
    BERTH_CHECK(!is_reconfiguring_);
    next_ = std::move(next);
    is_reconfiguring_ = changed_ = true;
  }
  wake_.notify_one();
}

Status CommitLoop::readiness() const {
  if (leading_) return {};
  return fail(not_ready_reason());
}

Status CommitLoop::health() const {
  if (!standing_by_) BERTH_TRY(readiness());
  return check_progress();
}

Status CommitLoop::check_progress() const {
  const Duration waited = session_.silence();
  if (waited < lease_ / 3) return {};
  return fail(ErrorCode::unavailable, "Postgres has not answered for {}; try again shortly",
              format_duration(waited));
}

void CommitLoop::publish_pools_version() {
  const decltype(published_) current{ledger_.get(), ledger_ ? ledger_->pools_version() : 0};
  if (std::exchange(published_, current) != current) ++pools_version_;
}

Duration CommitLoop::pause() {
  const std::lock_guard lock(mutex_);
  return pause_while_locked();
}

Duration CommitLoop::pause_while_locked() const {
  const bool may_rest =
      stage_ == Stage::connect || stage_ == Stage::stand_by || (stage_ == Stage::cut && !changed_);
  if (!may_rest || stopping_) return Duration(0);
  Duration pause = std::chrono::ceil<Duration>(due_at_ - world_.ticks());
  if (const auto wakeup = stage_ == Stage::cut ? ledger_->next_wakeup() : std::nullopt) {
    pause = std::min(pause, *wakeup - world_.now());
  }
  return std::max(pause, Duration(0));
}

void CommitLoop::await_step() {
  if (stage_ == Stage::stand_by) {
    const Duration timeout = pause();
    if (timeout == Duration(0)) return;
    const Status heard = session_.allowing(timeout)->await_news(timeout);
    if (!heard) start_over(heard.error());
  } else if (stage_ == Stage::connect || stage_ == Stage::cut) {
    if (pause() > Duration(0)) spent_ = {};
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, pause_while_locked(),
                   [&] { return stopping_ || (changed_ && stage_ == Stage::cut); });
  }
}

void CommitLoop::step() {
  if (const Status done = take_step(); !done) start_over(done.error());
}

Status CommitLoop::take_step() {
  if (stopping_ && stage_ <= Stage::stand_by) stage_ = Stage::stopped;
  take_simple_reconfiguration();
  switch (stage_) {
    case Stage::connect:
      return connect();
    case Stage::stand_by:
      return stand_by();
    case Stage::load:
      return load();
    case Stage::cut:
      return cut();
    case Stage::store:
      return store();
    case Stage::settle:
      return settle();
    case Stage::refresh:
      return refresh();
    case Stage::stopped:
      standing_by_ = false;
      session_.reset();
      break;
  }
  return {};
}

Status CommitLoop::connect() {
  BERTH_ASSIGN(auto session, world_.connect());
  session_.reset(std::move(session));
  stage_ = Stage::stand_by;
  due_at_ = world_.ticks();
  return {};
}

Status CommitLoop::stand_by() {
  BERTH_ASSIGN(const std::optional<store::Term> term, session_->try_to_lead(epoch_));
  if (term) {
    set_not_ready_reason({ErrorCode::unavailable, "the server is loading jobs; try again shortly"});
    term_ = *term;
    epoch_ = term_.epoch;
    stage_ = Stage::load;
    return {};
  }
  BERTH_ASSIGN(const std::optional<store::Catalog> catalog, session_->read_changed_catalog());
  if (catalog) {
    const std::lock_guard lock(mutex_);
    if (!ledger_) ledger_ = std::make_unique<Ledger>(config_.scheduling, 0, world_.now());
    ledger_->replace_catalog(*catalog, world_.now());
  }
  BERTH_TRY(read_executors());
  if (!standing_by_) {
    log::info("standing by while another server leads");
    set_not_ready_reason({ErrorCode::unavailable,
                          "this server is standing by while another leads; call the leader"});
    last_logged_.clear();
    standing_by_ = true;
  }
  observers_.stood_by();
  due_at_ = world_.ticks() + election_period;
  return {};
}

Status CommitLoop::load() {
  if (leading_ && !continues_handover()) return {};
  const Time began = world_.now();
  auto ledger = std::make_unique<Ledger>(config_.scheduling, world_.seed(), began);
  BERTH_ASSIGN(auto executors, session_->read_executors());
  BERTH_ASSIGN(const store::Catalog catalog, session_->read_catalog());
  ledger->limit_batches(pace_.limit());
  // Once there are nodes, each new window groups them anew.
  ledger->replace_catalog({.windows = catalog.windows}, began);
  ledger->refresh(std::move(executors), began);
  ledger->replace_catalog(catalog, began);
  for (const auto& [name, parent] : catalog.last_parents) {
    ledger->engine().recall_deleted_queue(name, parent);
  }
  BERTH_TRY(session_->read_past_use([&](const PastUse& use) {
    session_.note_progress();
    ledger->engine().recall(use);
  }));
  BERTH_TRY(session_->read_past_runs([&](const PastRun& run) { ledger->engine().recall(run); }));
  BERTH_ASSIGN(const std::size_t jobs, load_jobs(session_, term_, *ledger, began));
  ledger->engine().recall(catalog.health, began);
  // Executors' grace runs from `began`, and a pause must not use it up.
  if (world_.now() - began > std::max(longest_load, config_.scheduling.lease_timeout / 2)) {
    return fail(ErrorCode::unavailable, "the server was held up while it loaded jobs");
  }
  const bool is_new_term = !leading_;
  log::info(is_new_term ? "leading" : "loaded the jobs for new scheduling settings",
            {{"epoch", term_.epoch},
             {"live_jobs", jobs},
             {"loaded_in", format_duration(world_.now() - began)}});
  {
    const std::lock_guard lock(mutex_);
    if (!is_new_term) ledger->take_over_from(*ledger_, world_.now());
    ledger_.swap(ledger);
    leading_ = changed_ = true;
  }
  standing_by_ = false;
  last_logged_.clear();
  renewed_at_ = {world_.ticks(), world_.now()};
  due_at_ = world_.ticks();
  stage_ = Stage::cut;
  if (is_new_term) {
    observers_.role_changed(true);
  } else {
    finish_reconfiguration();
    end_handover();
  }
  return {};
}

Status CommitLoop::cut() {
  let_waiters_pass();
  std::unique_lock lock(mutex_);
  const Ticks began = world_.ticks();
  const Time now = world_.now();
  // The process or its machine was paused, and heard no executor meanwhile. A new term gives them
  // their full grace period.
  if (std::max<Ticks>(began - renewed_at_.first, now - renewed_at_.second) > lease_) {
    return fail(ErrorCode::unavailable, "the server was held up for longer than its lease");
  }
  cut_at_ = {began, now};
  is_last_cut_ = stopping_;
  changed_ = false;
  const bool with_heartbeats = began >= heartbeats_due_at_;
  if (with_heartbeats) heartbeats_due_at_ = began + lease_ / renewals_per_lease;
  ledger_->limit_batches(pace_.limit());
  cut_ = ledger_->cut(now, with_heartbeats);
  if (is_reconfiguring_ && next_.needs_new_engine && !ledger_->has_open_orders()) {
    handover_ = std::this_thread::get_id();
  }
  lock.unlock();
  observers_.scheduled(world_.ticks() - began);
  // Even an answer that changes nothing must come from the leader, and only a commit proves that.
  const bool has_news = !cut_.batch.empty() || !cut_.waiters.empty() || handover_.has_value();
  stage_ = has_news || began >= due_at_ ? Stage::store : Stage::settle;
  return {};
}

Status CommitLoop::store() {
  const Ticks asked = world_.ticks();
  BERTH_ASSIGN(const std::int64_t stored_epoch, session_->begin());
  if (stored_epoch != term_.epoch) {
    return fail(ErrorCode::unavailable, "another server has become the leader");
  }
  const Ticks began = world_.ticks();
  cut_.batch.grace = pace_.grace_for(cut_.batch.size());
  cut_.batch.meanwhile = [this] { work_ahead(); };
  const Status stored = session_->commit(cut_.batch);
  // Its statements take about twice the round trips that beginning does.
  overhead_ = std::chrono::floor<Duration>(2 * (began - asked)) + cut_.batch.closing_time;
  pace_.learn(cut_.batch.size(), std::chrono::floor<Duration>(world_.ticks() - began),
              stored.has_value());
  BERTH_TRY(stored);
  // As of the cut, so that a pause since then is noticed too.
  renewed_at_ = cut_at_;
  due_at_ = world_.ticks() + std::min(lease_ / renewals_per_lease, session_->until_chores());
  observers_.stored();
  stage_ = Stage::settle;
  return {};
}

// A last cut must leave nothing in the engine that is not stored.
void CommitLoop::work_ahead() {
  spent_ = {};
  let_waiters_pass();
  std::unique_lock lock(mutex_);
  const Ticks began = world_.ticks();
  if (is_last_cut_ || handover_ || !ledger_->work_ahead(world_.now())) return;
  lock.unlock();
  observers_.scheduled(world_.ticks() - began);
}

Status CommitLoop::settle() {
  const store::Batch& batch = cut_.batch;
  if (!batch.submissions.empty() || !batch.later_tasks.empty() || !batch.parent_endings.empty()) {
    const std::lock_guard lock(mutex_);
    ledger_->admit(cut_.batch, world_.now());
  }
  observers_.committed(cut_.batch);
  for (const Waiter& waiter : std::exchange(cut_.waiters, {})) waiter(&cut_.batch);
  if (!cut_.batch.empty()) {
    pace_.learn_cycle(batch.size(), std::chrono::floor<Duration>(world_.ticks() - cut_at_.first),
                      overhead_);
  }
  const bool is_stale = !cut_.batch.executor_edits.empty() ||
                        world_.now() - ledger_->refreshed_at() >= config_.refresh_period;
  if (!is_stale) return end_cycle();
  stage_ = Stage::refresh;
  return {};
}

Status CommitLoop::refresh() {
  Status refreshed = read_executors();
  if (refreshed) return end_cycle();
  // The batch is stored all the same.
  std::exchange(cut_, {}).settle({});
  return refreshed;
}

// Any but one for which a leader must hand its jobs over to a new engine.
void CommitLoop::take_simple_reconfiguration() {
  if (!is_reconfiguring_ || (leading_ && next_.needs_new_engine)) return;
  adopt_next_config();
  if (next_.needs_new_engine && ledger_) {
    auto ledger = std::make_unique<Ledger>(config_.scheduling, 0, world_.now());
    ledger->refresh(ledger_->executors(), world_.now());
    ledger->replace_catalog(ledger_->catalog(), world_.now());
    const std::lock_guard lock(mutex_);
    ledger_.swap(ledger);
  }
  finish_reconfiguration();
}

// The database now holds all that the engine does, just as after a crash.
bool CommitLoop::continues_handover() {
  std::unique_lock lock(mutex_);
  const bool is_put_off = changed_ || stopping_;
  lock.unlock();
  if (is_put_off) {
    end_handover();
    stage_ = Stage::cut;
    return false;
  }
  adopt_next_config();
  term_ = session_->term();
  return true;
}

void CommitLoop::adopt_next_config() {
  config_ = *next_.config;
  if (stage_ != Stage::connect && stage_ != Stage::stopped) session_->reconfigure(config_);
}

void CommitLoop::finish_reconfiguration() {
  const Reconfiguration finished = std::exchange(next_, {});
  is_reconfiguring_ = false;
  finished.done();
}

void CommitLoop::end_handover() {
  {
    const std::lock_guard lock(mutex_);
    handover_.reset();
  }
  handed_over_.notify_all();
}

Status CommitLoop::end_cycle() {
  cut_.settle({});
  spent_ = std::exchange(cut_, {}).batch;
  stage_ = handover_ ? Stage::load : Stage::cut;
  if (!is_last_cut_) return {};

  step_down({ErrorCode::unavailable, "the server is stopping; try again shortly"});
  stage_ = Stage::connect;
  return session_->resign();
}

// Fails only if the session is lost.
Status CommitLoop::read_executors() {
  Result<std::vector<ExecutorRecord>> executors = session_->read_executors();
  if (!executors) {
    if (executors.error().code == ErrorCode::unavailable) return fail(executors.error());
    log::warning("keeping the last good nodes", {{"cause", executors.error().message}});
    return {};
  }
  const std::lock_guard lock(mutex_);
  ledger_->refresh(std::move(*executors), world_.now());
  return {};
}

void CommitLoop::start_over(const Error& cause) {
  const bool was_storing = stage_ == Stage::store;
  const Error reason{ErrorCode::unavailable, cause.message};
  standing_by_ = false;
  set_not_ready_reason(reason);
  if (leading_) step_down(reason);
  if (was_storing) {
    observers_.commit_failed();
    std::exchange(cut_, {}).settle(
        fail(ErrorCode::unavailable, "{}. The change may or may not be stored", cause.message));
  }
  if (std::exchange(last_logged_, cause.message) != cause.message) {
    log::error("not serving", {{"cause", cause.message}});
  }
  session_.reset();
  stage_ = Stage::connect;
  due_at_ = world_.ticks() + reconnect_pause;
}

void CommitLoop::step_down(const Error& reason) {
  set_not_ready_reason(reason);
  std::unique_lock lock(mutex_);
  leading_ = false;
  const std::unique_ptr<Ledger> dropped = std::move(ledger_);
  lock.unlock();
  end_handover();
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
