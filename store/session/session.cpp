#include "store/session/session.h"

#include "store/history/retention.h"
#include "store/session/batch_writer.h"

namespace berth::store {
namespace {

using Steady = std::chrono::steady_clock;

// Retention rests this many times as long as it has worked.
constexpr int rest_per_work = 3;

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
      : lease_(config.leader_lease),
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

  Status read_live_jobs(const LiveJobReader& read) override {
    Steady::time_point renewed = Steady::now();
    return store::read_live_jobs(*connection_, read, [&] {
      if (Steady::now() < renewed + lease_ / 5) return Status();
      renewed = Steady::now();
      return leadership_.renew(term_);
    });
  }

  Result<std::int64_t> begin() override { return leadership_.lock(); }

  Status commit(Batch& batch) override {
    if (Steady::now() >= prune_at_) BERTH_TRY(prune());
    grace_ = batch.grace;
    connection_->begin_overlap();
    BERTH_TRY(writer_.write(*connection_, batch, term_));
    BERTH_TRY(connection_->end_overlap());
    BERTH_TRY(leadership_.commit(term_, {.catalog_changed = !batch.catalog_edits.empty(),
                                         .executors_changed = !batch.executor_edits.empty()}));
    grace_ = Duration(0);
    return {};
  }

  [[nodiscard]] Duration until_chores() const override {
    return std::chrono::ceil<Duration>(prune_at_ - Steady::now());
  }

  Status resign() override { return leadership_.resign(term_); }

 private:
  Status prune() {
    const Steady::time_point began = Steady::now();
    BERTH_ASSIGN(const bool has_more, pruner_.step(*connection_));
    const Steady::time_point ended = Steady::now();
    prune_at_ = ended + (has_more ? (ended - began) * rest_per_work : pruner_.rest());
    return {};
  }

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
  Steady::time_point prune_at_ = Steady::now();
};

}  // namespace

Result<std::unique_ptr<Session>> open_session(const spec::Config& config, ConnectionPool& readers) {
  BERTH_ASSIGN(auto connection, readers.open_ahead_of_readers());
  auto session = std::make_unique<PostgresSession>(std::move(connection), config, readers);
  BERTH_TRY(session->prepare());
  return std::unique_ptr<Session>(std::move(session));
}

}  // namespace berth::store
