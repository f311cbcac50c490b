#include "store/session/session.h"

#include "store/accounts/bookkeeping.h"
#include "store/history/past_runs.h"
#include "store/history/retention.h"
#include "store/session/batch_writer.h"

namespace berth::store {
namespace {

using Steady = std::chrono::steady_clock;

// Chores rest this many times as long as they have worked.
constexpr int rest_per_work = 3;
// An ended run waits this long to be summed, since the last report of its use may follow its end.
constexpr Duration summing_delay = std::chrono::seconds(3);

// A month, or until all but a thousandth has faded.
Duration memory_span(const SchedulingConfig& config) {
  return std::max<Duration>(std::chrono::days(31),
                            10 * std::min<Duration>(config.usage_half_life, std::chrono::years(1)));
}

// A full disk still lets the lease be renewed, so a server would call itself ready and fail at the
// first job. This writes a megabyte and takes it back.
Status check_free_space(Connection& connection) {
  BERTH_TRY(connection.begin());
  Status written = connection.run(
      "CREATE TEMPORARY TABLE berth_probe AS "
      "SELECT repeat('x', 1000) FROM generate_series(1, 1000)");
  if (!written && written.error().code == ErrorCode::unavailable) return written;
  connection.roll_back();
  return {};
}

class PostgresSession final : public Session {
 public:
  PostgresSession(std::unique_ptr<Connection> connection, const spec::Config& config,
                  ConnectionPool& readers)
      : config_(config),
        lease_(config.leader_lease),
        connection_(std::move(connection)),
        readers_(readers),
        leadership_(*connection_, lease_),
        pruner_(config.retention) {}

  PostgresSession(const PostgresSession&) = delete;
  PostgresSession& operator=(const PostgresSession&) = delete;

  ~PostgresSession() override {
    if (connection_->has_timed_out()) readers_.give_up();
  }

  Status prepare() {
    // By then the lease is over anyway.
    connection_->set_patience(
        [this](Duration silence) { return silence >= lease_ + grace_.load(); });
    return check_free_space(*connection_);
  }

  Result<std::optional<Term>> try_to_lead(std::int64_t own_epoch) override {
    BERTH_ASSIGN(const std::optional<Term> term, leadership_.try_to_lead(own_epoch));
    if (!term) return std::nullopt;
    term_ = *term;
    renewed_at_ = Steady::now();
    if (is_listening_) BERTH_TRY(connection_->run("UNLISTEN *"));
    return term_;
  }

  Status await_news(Duration timeout) override {
    if (!std::exchange(is_listening_, true)) return leadership_.listen();
    return connection_->await_notification(timeout);
  }

  Result<std::optional<Catalog>> read_changed_catalog() override {
    BERTH_ASSIGN(const std::int64_t version, leadership_.read_catalog_version());
    if (std::exchange(catalog_version_, version) == version) return std::nullopt;
    return read_catalog();
  }

  Result<Catalog> read_catalog() override { return store::read_catalog(*connection_); }

  Result<std::vector<ExecutorRecord>> read_executors() override {
    return executors_.refresh(*connection_);
  }

  void reconfigure(const spec::Config& config) override {
    config_ = config;
    pruner_ = Pruner(config.retention);
    prune_at_ = Steady::now();
  }

  [[nodiscard]] Term term() const override { return term_; }

  Status read_live_jobs(const LiveJobReader& read) override {
    return store::read_live_jobs(*connection_, read, [this] { return renew_if_due(); });
  }

  Status read_past_use(const std::function<void(const PastUse&)>& take) override {
    return store::read_past_use(*connection_, memory_span(config_.scheduling), take,
                                [this] { return renew_if_due(); });
  }

  Status read_past_runs(const std::function<void(const PastRun&)>& take) override {
    if (config_.scheduling.learned_times == LearnedTimes::never) return {};
    BERTH_TRY(store::read_past_runs(*connection_, take));
    return renew_if_due();
  }

  Result<std::int64_t> begin() override { return leadership_.lock(); }

  Status commit(Batch& batch) override {
    if (Steady::now() >= chores_at_) BERTH_TRY(do_chores());
    grace_ = batch.grace;
    connection_->begin_overlap(batch.meanwhile);
    BERTH_TRY(writer_.write(*connection_, batch, term_));
    BERTH_TRY(connection_->end_overlap());
    const Steady::time_point written = Steady::now();
    BERTH_TRY(leadership_.commit(term_, {.catalog_changed = !batch.catalog_edits.empty(),
                                         .executors_changed = !batch.executor_edits.empty()}));
    batch.closing_time = std::chrono::floor<Duration>(Steady::now() - written);
    executors_.expect(batch.executor_edits);
    grace_ = Duration(0);
    return {};
  }

  [[nodiscard]] Duration until_chores() const override {
    return std::chrono::ceil<Duration>(chores_at_ - Steady::now());
  }

  Status resign() override { return leadership_.resign(term_); }

 private:
  Status renew_if_due() {
    if (Steady::now() < renewed_at_ + lease_ / 5) return {};
    renewed_at_ = Steady::now();
    return leadership_.renew(term_);
  }

  // Retention waits until every run that it could delete is in the sums.
  Status do_chores() {
    const Steady::time_point began = Steady::now();
    const Duration kept = config_.retention.finished_jobs;
    BERTH_ASSIGN(bool has_more,
                 sum_ended_runs(*connection_, kept == Duration(0) ? summing_delay
                                                                  : std::min(kept, summing_delay)));
    if (!has_more && began >= prune_at_) {
      BERTH_ASSIGN(has_more, pruner_.step(*connection_));
      if (!has_more) prune_at_ = Steady::now() + pruner_.rest();
    }
    const Steady::time_point ended = Steady::now();
    chores_at_ = has_more ? ended + (ended - began) * rest_per_work
                          : std::min<Steady::time_point>(ended + summing_delay, prune_at_);
    return {};
  }

  spec::Config config_;
  // The connection's watchdog reads these two, so they outlast it.
  const Duration lease_;
  std::atomic<Duration> grace_ = Duration(0);
  const std::unique_ptr<Connection> connection_;
  ConnectionPool& readers_;
  Leadership leadership_;
  bool is_listening_ = false;
  std::int64_t catalog_version_ = -1;
  ExecutorRepository executors_;
  Term term_;
  BatchWriter writer_;
  Pruner pruner_;
  Steady::time_point renewed_at_;
  Steady::time_point chores_at_ = Steady::now();
  Steady::time_point prune_at_ = chores_at_;
};

}  // namespace

Result<std::unique_ptr<Session>> open_session(const spec::Config& config, ConnectionPool& readers) {
  BERTH_ASSIGN(auto connection, readers.open_ahead_of_readers());
  auto session = std::make_unique<PostgresSession>(std::move(connection), config, readers);
  BERTH_TRY(session->prepare());
  return std::unique_ptr<Session>(std::move(session));
}

}  // namespace berth::store
