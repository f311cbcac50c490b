#include "store/postgres/connection.h"

#include <poll.h>

#include <chrono>
#include <map>
#include <utility>

#include <libpq-fe.h>

#include "model/text.h"

namespace berth::store {
namespace {

constexpr int patience_check_millis = 250;
constexpr std::size_t copy_piece_bytes = 64 << 10;

using ResultHandle = std::unique_ptr<PGresult, void (*)(PGresult*)>;
using ConnectionSettings = std::map<std::string, std::string>;

// Adds settings that the URL leaves out, so that a dead or read-only server is noticed.
Result<ConnectionSettings> with_defaults(const std::string& url) {
  ConnectionSettings settings{
      {"application_name", "berth"}, {"connect_timeout", "3"},
      {"keepalives_idle", "5"},      {"keepalives_interval", "2"},
      {"tcp_user_timeout", "15000"}, {"target_session_attrs", "read-write"}};
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options) {
    return invalid(
        "the database URL cannot be read; write it as postgres://USER:PASSWORD@HOST:PORT/NAME");
  }
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) settings[option->keyword] = option->val;
  }
  settings["client_encoding"] = "UTF8";
  return settings;
}

std::string first_line(std::string_view text) {
  return clean_text(text.substr(0, text.find('\n')));
}

tl::unexpected<Error> out_of_reach(std::string_view cause) {
  return fail(ErrorCode::unavailable,
              "Postgres is unavailable ({}); check that it is running and that the server's "
              "--database names it",
              first_line(cause));
}

tl::unexpected<Error> broken(const PGconn* connection) {
  return out_of_reach(PQerrorMessage(connection));
}

// Connection faults, rollbacks, lack of resources, shutdowns, I/O errors and a read-only server
// pass; any other refusal means that we sent something wrong.
bool may_pass(std::string_view sqlstate) {
  const std::string_view family = sqlstate.substr(0, 2);
  return family.empty() || family == "08" || family == "25" || family == "40" || family == "53" ||
         family == "55" || family == "57" || family == "58";
}

tl::unexpected<Error> refusal_in(const PGresult* result) {
  const char* const field = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  const std::string_view sqlstate = field == nullptr ? "" : field;
  const std::string cause = first_line(PQresultErrorMessage(result));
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

void read_result(const PGresult* result, const CellReader& read) {
  Cells cells(PQnfields(result));
  for (int row = 0, rows = PQntuples(result); row < rows; ++row) {
    for (int column = 0; column < std::ssize(cells); ++column) {
      const int length = PQgetlength(result, row, column);
      cells[column] = length == 0 && PQgetisnull(result, row, column) != 0
                          ? std::string_view()
                          : std::string_view(PQgetvalue(result, row, column), length);
    }
    read(cells);
  }
}

bool drain_notifications(PGconn* connection) {
  bool any = false;
  while (PGnotify* notification = PQnotifies(connection)) {
    PQfreemem(notification);
    any = true;
  }
  return any;
}

}  // namespace

Result<std::unique_ptr<Connection>> Connection::open(const std::string& url) {
  BERTH_ASSIGN(const ConnectionSettings settings, with_defaults(url));
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : settings) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);

  Handle handle(PQconnectdbParams(names.data(), values.data(), 0), PQfinish);
  if (PQstatus(handle.get()) != CONNECTION_OK || PQsetnonblocking(handle.get(), 1) != 0) {
    return broken(handle.get());
  }
  PQsetNoticeProcessor(handle.get(), [](void*, const char*) {}, nullptr);
  return std::unique_ptr<Connection>(new Connection(std::move(handle)));
}

Status Connection::run(const std::string& sql, const std::vector<std::string>& parameters,
                       const CellReader& read, CellFormat format) {
  BERTH_TRY(take_overlapped());
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::string& parameter : parameters) {
    values.push_back(parameter.data());
    lengths.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> in_binary(parameters.size(), 1);
  const int sent =
      parameters.empty() && format == CellFormat::text
          ? PQsendQuery(handle_.get(), sql.c_str())
          : PQsendQueryParams(handle_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                              values.data(), lengths.data(), in_binary.data(),
                              static_cast<int>(format));
  if (sent == 0) return broken(handle_.get());
  return finish_statement(read);
}

Status Connection::end_overlap() {
  overlaps_ = false;
  return take_overlapped();
}

Status Connection::copy_in(const std::string& sql, std::string_view data) {
  PGconn* const connection = handle_.get();
  BERTH_TRY(run(sql));
  BERTH_TRY(take_overlapped());
  for (std::size_t offset = 0; offset < data.size(); offset += copy_piece_bytes) {
    const std::string_view piece = data.substr(offset, copy_piece_bytes);
    if (PQputCopyData(connection, piece.data(), static_cast<int>(piece.size())) != 1) {
      return broken(connection);
    }
  }
  if (PQputCopyEnd(connection, nullptr) != 1) return broken(connection);
  return finish_statement({});
}

Status Connection::await_notification(Duration timeout) {
  PGconn* const connection = handle_.get();
  if (drain_notifications(connection)) return {};
  pollfd socket{.fd = PQsocket(connection), .events = POLLIN};
  if (::poll(&socket, 1, static_cast<int>(timeout.count())) <= 0) return {};
  if (PQconsumeInput(connection) == 0) return broken(connection);
  drain_notifications(connection);
  return {};
}

int Connection::backend_pid() const { return PQbackendPID(handle_.get()); }

Status Connection::await_socket(bool to_write) {
  pollfd socket{.fd = PQsocket(handle_.get()),
                .events = static_cast<short>(POLLIN | (to_write ? POLLOUT : 0))};
  if (socket.fd < 0) return broken(handle_.get());
  const auto began = std::chrono::steady_clock::now();
  while (::poll(&socket, 1, patience_check_millis) <= 0) {
    const auto silence = std::chrono::floor<Duration>(std::chrono::steady_clock::now() - began);
    if (!gives_up_ || !gives_up_(silence)) continue;
    has_timed_out_ = true;
    return out_of_reach("no answer for " + format_duration(silence));
  }
  return {};
}

Status Connection::flush() {
  PGconn* const connection = handle_.get();
  for (int unsent = PQflush(connection); unsent != 0; unsent = PQflush(connection)) {
    if (unsent < 0) return broken(connection);
    BERTH_TRY(await_socket(/*to_write=*/true));
    if (PQconsumeInput(connection) == 0) return broken(connection);
  }
  return {};
}

Status Connection::await_result() {
  while (PQisBusy(handle_.get()) != 0) {
    BERTH_TRY(await_socket(/*to_write=*/false));
    if (PQconsumeInput(handle_.get()) == 0) return broken(handle_.get());
  }
  return {};
}

Status Connection::finish_statement(const CellReader& read) {
  BERTH_TRY(flush());
  has_unread_results_ = overlaps_ && !read;
  return has_unread_results_ ? Status() : take_results(read);
}

Status Connection::take_overlapped() {
  return std::exchange(has_unread_results_, false) ? take_results({}) : Status();
}

Status Connection::take_results(const CellReader& read) {
  ResultHandle last(nullptr, PQclear);
  Status outcome;
  while (true) {
    if (const Status arrived = await_result(); !arrived) return outcome ? arrived : outcome;
    ResultHandle next(PQgetResult(handle_.get()), PQclear);
    if (!next) break;
    const ExecStatusType status = PQresultStatus(next.get());
    if (status == PGRES_COPY_IN) return {};
    if (outcome && (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)) {
      outcome = refusal_in(next.get());
    }
    last = std::move(next);
  }
  if (outcome && read && last) read_result(last.get(), read);
  return outcome;
}

}  // namespace berth::store
