#include "store/postgres/errors.h"

#include "model/text.h"

namespace berth::store {
namespace {

std::string first_line(std::string_view text) {
  return clean_text(text.substr(0, text.find('\n')));
}

// Connection faults, rollbacks, lack of resources, shutdowns, I/O errors and a read-only server
// pass; any other refusal means that we sent something wrong.
bool may_pass(std::string_view sqlstate) {
  const std::string_view family = sqlstate.substr(0, 2);
  return family.empty() || family == "08" || family == "25" || family == "40" || family == "53" ||
         family == "55" || family == "57" || family == "58";
}

}  // namespace

tl::unexpected<Error> out_of_reach(std::string_view cause) {
  return fail(ErrorCode::unavailable,
              "Postgres is unavailable ({}); check that it is running and that the server's "
              "--database names it",
              first_line(cause));
}

tl::unexpected<Error> refusal(std::string_view sqlstate, std::string_view message) {
  const std::string cause = first_line(message);
  if (sqlstate == "53100") {
    return fail(ErrorCode::unavailable, "Postgres's disk is full ({}); give it more room", cause);
  }
  if (sqlstate == "25006") {
    return fail(ErrorCode::unavailable,
                "Postgres is read-only ({}); make it writable, or name the primary in the "
                "server's --database",
                cause);
  }
  if (may_pass(sqlstate)) return out_of_reach(cause);
  return fail(sqlstate == "23505" ? ErrorCode::already_exists : ErrorCode::internal,
              "Postgres refused a statement: {} (SQLSTATE {})", cause, sqlstate);
}

}  // namespace berth::store
