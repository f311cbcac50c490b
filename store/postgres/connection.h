#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/time.h"
#include "store/postgres/cells.h"
#include "store/postgres/settings.h"

namespace berth::store {

class PqxxConnection;
class Watchdog;

// One session with Postgres, for one thread at a time. It never reconnects by itself, and keeps no
// prepared statements, which a pooler would lose. Parameters are in Postgres's binary format.
//
// An error is `unavailable` if it may pass, and the connection must then be dropped. It is
// `already_exists` if a unique index refused a row.
class Connection {
 public:
  // Errors never quote `url`, since it may hold a password.
  [[nodiscard]] static Result<std::unique_ptr<Connection>> open(
      const std::string& url, ServerRole role = ServerRole::primary);
  // Abandons an open transaction, and never waits for Postgres.
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Runs one statement, and gives its cells as text. Without parameters it may be several, and the
  // rows are the last one's.
  [[nodiscard]] Status run(const std::string& sql, const std::vector<std::string>& parameters = {},
                           const CellReader& read = {});
  // Runs one query, and gives its cells in the binary format.
  [[nodiscard]] Status read_binary(const std::string& sql,
                                   const std::vector<std::string>& parameters,
                                   const CellReader& read);
  // Runs a COPY FROM STDIN with all its data.
  [[nodiscard]] Status copy_in(std::string sql, std::string data);

  // Opens a transaction, or within one a savepoint. The other two end the innermost. After a
  // refusal, only `roll_back` may follow.
  [[nodiscard]] Status begin();
  [[nodiscard]] Status commit();
  void roll_back();

  // Within a transaction, lets large statements whose rows nobody reads return at once, and all
  // such that follow them, so that the caller prepares the next while Postgres works. They run in
  // order. A refusal ends them, and comes out of the next call that waits.
  // `meanwhile` is called the first time that one would have to wait, and must not use this.
  void begin_overlap(std::function<void()> meanwhile = {});
  [[nodiscard]] Status end_overlap();

  // Returns early when a channel that this session listens to is notified.
  [[nodiscard]] Status await_notification(Duration timeout);

  // While a statement goes unanswered, another thread asks `gives_up` a few times a second, with
  // the length of that wait. Without it, waits have no end.
  void set_patience(std::function<bool(Duration)> gives_up);
  [[nodiscard]] bool has_timed_out() const;

  // As told at login. A pooler makes one up.
  [[nodiscard]] int backend_pid() const { return backend_pid_; }

 private:
  using Call = std::function<Status()>;

  Connection(std::unique_ptr<PqxxConnection> pqxx, std::unique_ptr<Watchdog> watchdog);

  [[nodiscard]] bool may_overlap(std::size_t bytes) const;
  [[nodiscard]] Status call_now(const Call& call);
  [[nodiscard]] Status call_overlapped(Call call);
  [[nodiscard]] Status take_overlapped();
  [[nodiscard]] Status watch(const Call& call);
  [[nodiscard]] CellReader ending_the_wait(const CellReader& read);

  const std::unique_ptr<PqxxConnection> pqxx_;
  const std::unique_ptr<Watchdog> watchdog_;
  const int backend_pid_;
  bool overlaps_ = false;
  std::function<void()> meanwhile_;
  std::future<Status> overlapped_;
};

}  // namespace berth::store
