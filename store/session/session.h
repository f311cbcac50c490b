#pragma once

#include <memory>
#include <optional>

#include "model/past_run.h"
#include "model/past_use.h"
#include "spec/configuration/config.h"
#include "store/batch/batch.h"
#include "store/jobs/live_jobs.h"
#include "store/leader/leadership.h"
#include "store/postgres/connection_pool.h"

namespace berth::store {

// All that the commit loop asks of the database, through one connection. After any failure the
// outcome is unknown, and the session must be dropped.
class Session {
 public:
  virtual ~Session() = default;

  // Gives nothing while another server leads. `own_epoch` is that of the caller's last term.
  [[nodiscard]] virtual Result<std::optional<Term>> try_to_lead(std::int64_t own_epoch) = 0;

  // For a standby. Returns early if the leader announces a change or resigns.
  [[nodiscard]] virtual Status await_news(Duration timeout) = 0;

  // Gives nothing if it is as this session last read it.
  [[nodiscard]] virtual Result<std::optional<Catalog>> read_changed_catalog() = 0;
  [[nodiscard]] virtual Result<Catalog> read_catalog() = 0;

  // Sorted by name. What has not changed keeps its pointer.
  [[nodiscard]] virtual Result<std::vector<ExecutorRecord>> read_executors() = 0;

  // The lease stays as it is.
  virtual void reconfigure(const spec::Config& config) = 0;

  // The rest is for a session that has won a term.

  // As of the last commit.
  [[nodiscard]] virtual Term term() const = 0;

  // Keeps the lease, however long it takes.
  [[nodiscard]] virtual Status read_live_jobs(const LiveJobReader& read) = 0;

  // What ended runs have held, as far back as budgets and usageHalfLife look. It keeps the lease
  // too.
  [[nodiscard]] virtual Status read_past_use(const std::function<void(const PastUse&)>& take) = 0;

  // The latest runs that ended by themselves, oldest first.
  [[nodiscard]] virtual Status read_past_runs(const std::function<void(const PastRun&)>& take) = 0;

  // Opens a transaction and gives the stored epoch, which cannot change until it ends.
  [[nodiscard]] virtual Result<std::int64_t> begin() = 0;

  // Stores the whole batch, renews the lease and ends the transaction.
  [[nodiscard]] virtual Status commit(Batch& batch) = 0;

  // How soon it wants a commit, even of an empty batch, for work of its own.
  [[nodiscard]] virtual Duration until_chores() const = 0;

  [[nodiscard]] virtual Status resign() = 0;
};

// Connects to the database of `readers`, which are told when Postgres is found hung. They must
// outlive the session.
[[nodiscard]] Result<std::unique_ptr<Session>> open_session(const spec::Config& config,
                                                            ConnectionPool& readers);

}  // namespace berth::store
