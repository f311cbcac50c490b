#include "store/history/history_reader.h"

#include <thread>

#include <absl/strings/str_replace.h>

#include "os/log.h"
#include "store/postgres/sql.h"

namespace berth::store {
namespace {

constexpr Duration longest_wait_for_replay{200};
constexpr Duration position_patience = std::chrono::seconds(1);
constexpr Duration rest_after_lag = std::chrono::seconds(1);
constexpr Duration rest_after_failure = std::chrono::seconds(10);

// How far one database's history has come.
struct LogPosition {
  // The cluster's identifier, the database's name and a table's number. Standbys share them.
  std::string origin;
  // A standby that still follows a deposed primary may have as much log, but has an older epoch.
  std::int64_t epoch = 0;
  // Zero from a server that replays none.
  std::int64_t log_bytes = 0;
};

// A commit that was not flushed may have been acknowledged only where commits are asynchronous.
constexpr std::string_view committed_log = R"(
  CASE current_setting('synchronous_commit') WHEN 'off' THEN pg_current_wal_insert_lsn()
  ELSE pg_current_wal_flush_lsn() END)";
constexpr std::string_view replayed_log =
    "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() END";

Result<LogPosition> read_log_position(Connection& connection, std::string_view log) {
  const std::string sql = fmt::format(R"(
    SELECT (system_identifier, current_database(), leader.tableoid), epoch, ({} - '0/0')::bigint
    FROM pg_control_system(), leader)",
                                      log);
  LogPosition position;
  BERTH_TRY(Statement().run(
      connection, sql, [&](Row& row) { position = {row.text(), row.integer(), row.integer()}; }));
  return position;
}

// Whether the standby has come that far within a moment.
Result<bool> await_replay(Connection& standby, const LogPosition& wanted) {
  for (Duration pause{1}, waited{0};; waited += pause, pause *= 2) {
    BERTH_ASSIGN(const LogPosition reached, read_log_position(standby, replayed_log));
    if (reached.origin != wanted.origin || reached.log_bytes == 0) {
      return fail(ErrorCode::failed_precondition,
                  "it is no streaming standby of the server's --database; name one that is");
    }
    if (reached.epoch >= wanted.epoch && reached.log_bytes >= wanted.log_bytes) return true;
    if (waited >= longest_wait_for_replay) return false;
    pause = std::min(pause, longest_wait_for_replay - waited);
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

bool HistoryReader::try_standby(const std::function<Status(Connection&)>& read) {
  Steady::time_point rest_ended = rests_until_;
  if (!standby_ || Steady::now() < rest_ended) return false;
  // Finding it hung again takes seconds, which only one caller should spend.
  if (has_failed_ &&
      !rests_until_.compare_exchange_strong(rest_ended, Steady::now() + rest_after_failure)) {
    return false;
  }
  const Result<LogPosition> wanted =
      primary_.read([](Connection& primary) { return read_log_position(primary, committed_log); },
                    lookup_patience);
  if (!wanted && wanted.error().code == ErrorCode::unavailable) return false;

  // The pool tries again on a new connection, but a long read that was cancelled gets no second
  // try.
  Status outcome;
  const auto read_when_current = [&](Connection& standby) -> Result<bool> {
    BERTH_TRY(outcome);
    standby.set_patience([](Duration silence) { return silence >= position_patience; });
    BERTH_ASSIGN(const bool is_current, await_replay(standby, *wanted));
    standby.set_patience([](Duration silence) { return silence >= search_patience; });
    if (is_current) outcome = read(standby);
    return outcome.map([&] { return is_current; });
  };
  const Result<bool> is_answered =
      wanted.and_then([&](const LogPosition&) { return standby_->read(read_when_current); });
  if (!is_answered) {
    rests_until_ = Steady::now() + rest_after_failure;
    if (!has_failed_.exchange(true)) {
      log::warning(
          "cannot read from --read-database, so the primary answers",
          {{"cause", absl::StrReplaceAll(is_answered.error().message,
                                         {{"--database names", "--read-database names"}})}});
    }
    return false;
  }
  if (has_failed_.exchange(false)) {
    log::info("--read-database answers again");
    rests_until_ = Steady::time_point::min();
  }
  if (!*is_answered) rests_until_ = Steady::now() + rest_after_lag;
  return *is_answered;
}

}  // namespace berth::store
