#include "store/leadership.h"

#include "store/sql.h"

// These statements hold only our own numbers, as literals, so that several fit in one round trip.

namespace berth::store {
namespace {

std::string lease_renewal() {
  return fmt::format(
      "expires_at = clock_timestamp() + interval '{} ms', backend_pid = pg_backend_pid()",
      leader_lease.count());
}

}  // namespace

Result<std::optional<Term>> try_to_lead(Connection& connection) {
  std::optional<Term> term;
  const std::string sql = fmt::format(R"(
    UPDATE leader SET epoch = epoch + 1, {}
    WHERE expires_at < clock_timestamp()
       OR backend_pid = pg_backend_pid()
       OR NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = backend_pid)
    RETURNING epoch, next_event_position, next_spec_pack, first_unjudged_pack)",
                                      lease_renewal());
  BERTH_TRY(Statement().run(connection, sql, [&](Row& row) {
    term = Term{row.integer(), row.integer(), row.integer(), row.integer()};
  }));
  return term;
}

Status begin_as_leader(Connection& connection, const Term& term) {
  // A batch finds each row by its key; a scan chosen on stale statistics would cost every batch
  // the whole table. The timeout frees the row if we freeze while holding it.
  const std::string sql = fmt::format(R"(
    BEGIN;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
    SET LOCAL idle_in_transaction_session_timeout = {};
    SELECT epoch FROM leader WHERE single FOR UPDATE)",
                                      leader_lease.count());
  std::int64_t epoch = 0;
  BERTH_TRY(Statement().run(connection, sql, [&](Row& row) { epoch = row.integer(); }));
  if (epoch == term.epoch) return {};
  return fail(ErrorCode::unavailable, "another server has become the leader; try again there");
}

Status commit_as_leader(Connection& connection, const Term& term, Announcements announcements) {
  const bool notify = announcements.catalog_changed || announcements.executors_changed;
  return connection.run(fmt::format(R"(
    UPDATE leader SET {}, next_event_position = {}, next_spec_pack = {}, first_unjudged_pack = {},
                      catalog_version = catalog_version + {:d} WHERE single;
    {} COMMIT)",
                                    lease_renewal(), term.next_event_position, term.next_spec_pack,
                                    term.first_unjudged_pack, announcements.catalog_changed,
                                    notify ? "NOTIFY berth;" : ""));
}

Status resign(Connection& connection, const Term& term) {
  return connection.run(fmt::format(
      "UPDATE leader SET expires_at = '-infinity' WHERE epoch = {}; NOTIFY berth", term.epoch));
}

Status listen_to_leader(Connection& connection) { return connection.run("LISTEN berth"); }

Result<std::int64_t> read_catalog_version(Connection& connection) {
  std::int64_t version = 0;
  BERTH_TRY(Statement().run(connection, "SELECT catalog_version FROM leader",
                            [&](Row& row) { version = row.integer(); }));
  return version;
}

}  // namespace berth::store
