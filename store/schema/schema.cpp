#include "store/schema/schema.h"

#include <array>

#include "os/log.h"
#include "store/postgres/sql.h"

namespace berth::store {
namespace {

struct Migration {
  std::string_view name;
  std::string_view sql;
};

// Each ends by adding its row to schema_migrations. `oldest_reader` is the lowest version that a
// program must know to use the schema afterwards.
constexpr std::array migrations{
#include "migrations.inc"
};

// The lock's number is "berth" in ASCII.
constexpr const char* lock_and_inspect = R"(
  SELECT pg_advisory_xact_lock(422625686632);
  CREATE TABLE IF NOT EXISTS schema_migrations (
    version integer PRIMARY KEY,
    oldest_reader integer NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now());
  SELECT max(version), max(oldest_reader), current_setting('server_encoding')
    FROM schema_migrations)";

Status apply_missing_migrations(Connection& connection) {
  std::int64_t version = 0;
  std::int64_t oldest_reader = 0;
  std::string encoding;
  BERTH_TRY(Statement().run(connection, lock_and_inspect, [&](Row& row) {
    version = row.integer();
    oldest_reader = row.integer();
    encoding = row.text();
  }));
  BERTH_TRY(check_readable(oldest_reader));
  // In any other, a job with a character that it lacks would fail its whole batch.
  if (encoding != "UTF8" && encoding != "SQL_ASCII") {
    return fail(ErrorCode::failed_precondition,
                "the database's encoding is {}; create it with ENCODING 'UTF8'", encoding);
  }
  for (; version < std::ssize(migrations); ++version) {
    const Migration& migration = migrations.at(version);
    log::info("applying a migration", {{"name", migration.name}});
    BERTH_TRY(connection.run(std::string(migration.sql)));
  }
  return connection.commit();
}

}  // namespace

std::int64_t schema_version() { return std::ssize(migrations); }

Status check_readable(std::int64_t oldest_reader) {
  if (oldest_reader <= schema_version()) return {};
  return fail(ErrorCode::failed_precondition,
              "the database needs a program that knows schema version {}, which is too new for "
              "berth {}: it knows {}; upgrade berth",
              oldest_reader, BERTH_VERSION, schema_version());
}

Status migrate(Connection& connection) {
  BERTH_TRY(connection.begin());
  Status status = apply_missing_migrations(connection);
  if (!status) connection.roll_back();
  return status;
}

}  // namespace berth::store
