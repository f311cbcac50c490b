#include "store/leader/leadership.h"

#include "store/postgres/sql.h"
#include "store/schema/schema.h"

// These statements hold only our own numbers, as literals, so that several fit in one round trip.

namespace berth::store {
namespace {

// A later release may migrate the schema while this one runs.
constexpr std::string_view oldest_reader = "(SELECT max(oldest_reader) FROM schema_migrations)";

// A leader that freezes or is cut off within a statement, such as a COPY, keeps its lock on the
// row: Postgres has no timeout for a session that waits for its client there.
Status end_stuck_holder(Connection& connection, Duration lease) {
  return connection.run(fmt::format(R"(
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - interval '{} ms'
      AND pid IN (SELECT pid FROM pg_locks
                  WHERE relation = 'leader'::regclass AND mode = 'RowShareLock'))",
                                    lease.count()));
}

}  // namespace

// Behind a pooler, a session says nothing of whether its client is alive, so none is named.
std::string Leadership::renewal() const {
  return fmt::format(
      "expires_at = clock_timestamp() + interval '{} ms', "
      "backend_pid = CASE pg_backend_pid() WHEN {} THEN pg_backend_pid() ELSE 0 END",
      lease_.count(), connection_.backend_pid());
}

Result<std::optional<Term>> Leadership::try_to_lead(std::int64_t own_epoch) {
  const std::string sql = fmt::format(R"(
    WITH won AS (
      UPDATE leader SET epoch = epoch + 1, {0}
      WHERE single = (
        SELECT single FROM leader
        WHERE {1} <= {2} AND (
          expires_at < clock_timestamp() OR epoch = {3} OR
          backend_pid <> 0 AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = backend_pid))
        FOR UPDATE SKIP LOCKED)
      RETURNING epoch, next_event_position, next_pack, first_unjudged_pack)
    SELECT {1}, expires_at < clock_timestamp(), won.* FROM leader LEFT JOIN won ON true)",
                                      renewal(), oldest_reader, schema_version(), own_epoch);
  std::int64_t needed = 0;
  bool expired = false;
  Term term;
  BERTH_TRY(Statement().run(connection_, sql, [&](Row& row) {
    needed = row.integer();
    expired = row.flag();
    term = {row.integer(), row.integer(), row.integer(), row.integer()};
  }));
  BERTH_TRY(check_readable(needed));
  if (expired && term.epoch == 0) BERTH_TRY(end_stuck_holder(connection_, lease_));
  return term.epoch == 0 ? std::nullopt : std::optional(term);
}

Status Leadership::renew(const Term& term) {
  bool holds = false;
  const std::string sql =
      fmt::format("UPDATE leader SET {} WHERE epoch = {} RETURNING 1", renewal(), term.epoch);
  BERTH_TRY(Statement().run(connection_, sql, [&](Row&) { holds = true; }));
  if (holds) return {};
  return fail(ErrorCode::unavailable, "another server has become the leader");
}

Result<std::int64_t> Leadership::lock() {
  // A batch finds each row by its key; a scan chosen on stale statistics would cost every batch
  // the whole table. A custom plan would copy its arrays. The timeout frees the row if we freeze
  // while holding it.
  const std::string sql = fmt::format(R"(
    SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
    SET LOCAL plan_cache_mode = force_generic_plan;
    SET LOCAL idle_in_transaction_session_timeout = {};
    SELECT epoch, {} FROM leader WHERE single FOR UPDATE)",
                                      lease_.count(), oldest_reader);
  std::int64_t epoch = 0;
  std::int64_t needed = 0;
  BERTH_TRY(connection_.begin());
  BERTH_TRY(Statement().run(connection_, sql, [&](Row& row) {
    epoch = row.integer();
    needed = row.integer();
  }));
  BERTH_TRY(check_readable(needed));
  return epoch;
}

Status Leadership::commit(const Term& term, Announcements announcements) {
  const bool notify = announcements.catalog_changed || announcements.executors_changed;
  const std::string sql =
      fmt::format(R"(
    UPDATE leader SET {}, next_event_position = {}, next_pack = {}, first_unjudged_pack = {},
                      catalog_version = catalog_version + {:d} WHERE single;
    {})",
                  renewal(), term.next_event_position, term.next_pack, term.first_unjudged_pack,
                  announcements.catalog_changed, notify ? "NOTIFY berth" : "");
  BERTH_TRY(connection_.run(sql));
  return connection_.commit();
}

Status Leadership::resign(const Term& term) {
  return connection_.run(fmt::format(
      "UPDATE leader SET expires_at = '-infinity' WHERE epoch = {}; NOTIFY berth", term.epoch));
}

Status Leadership::listen() { return connection_.run("LISTEN berth"); }

Result<std::int64_t> Leadership::read_catalog_version() {
  std::int64_t version = 0;
  BERTH_TRY(Statement().run(connection_, "SELECT catalog_version FROM leader",
                            [&](Row& row) { version = row.integer(); }));
  return version;
}

}  // namespace berth::store
