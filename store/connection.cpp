#include "store/connection.h"

#include <algorithm>
#include <map>

#include <libpq-fe.h>
#include <pqxx/pqxx>

// The calls that work from libpqxx 7.6 to 7.10 are deprecated in the latest of them.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace berth::store {
namespace {

// Adds settings that the URL leaves out, so that a dead or read-only server is noticed.
Result<std::string> with_defaults(const std::string& url) {
  std::map<std::string, std::string> settings{
      {"application_name", "berth"}, {"connect_timeout", "5"},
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

  std::string text;
  for (const auto& [name, value] : settings) {
    text += name + "='";
    for (const char c : value) text.append(c == '\'' || c == '\\' ? "\\" : "").push_back(c);
    text += "' ";
  }
  return text;
}

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

// Connection faults, rollbacks, lack of resources, shutdowns, I/O errors and a read-only server
// pass; any other refusal means that we sent something wrong.
bool may_pass(const std::string& sqlstate) {
  const std::string family = sqlstate.substr(0, 2);
  return family.empty() || family == "08" || family == "25" || family == "40" || family == "53" ||
         family == "55" || family == "57" || family == "58";
}

template <typename Work>
Status guarded(const Work& work) {
  std::string cause;
  try {
    work();
    return {};
  } catch (const pqxx::sql_error& error) {
    cause = first_line(error.what());
    if (!may_pass(error.sqlstate())) {
      return fail(ErrorCode::internal, "Postgres refused a statement: {} (SQLSTATE {})", cause,
                  error.sqlstate());
    }
  } catch (const std::exception& error) {
    cause = first_line(error.what());
  }
  return fail(ErrorCode::unavailable,
              "Postgres is unavailable ({}); check that it is running and that the server's "
              "--database names it",
              cause);
}

#if PQXX_VERSION_MAJOR >= 7

void forbid_reconnecting(pqxx::connection& /*connection*/) {}

pqxx::result execute(pqxx::nontransaction& work, const std::string& sql,
                     const std::vector<std::string>& parameters) {
  pqxx::params values;
  for (const std::string& parameter : parameters) values.append(pqxx::binary_cast(parameter));
  return work.exec_params(sql, values);
}

void copy_out(pqxx::nontransaction& work, const std::string& query, const CellReader& read) {
  auto rows = pqxx::stream_from::query(work, query);
  Cells cells;
  while (const auto* row = rows.read_row()) {
    cells.assign(row->begin(), row->end());
    read(cells);
  }
  rows.complete();
}

#else

void forbid_reconnecting(pqxx::connection& connection) { connection.inhibit_reactivation(true); }

pqxx::result execute(pqxx::nontransaction& work, const std::string& sql,
                     const std::vector<std::string>& parameters) {
  const std::vector<pqxx::binarystring> values(parameters.begin(), parameters.end());
  return work.exec_params(sql, pqxx::prepare::make_dynamic_params(values));
}

// Undoes COPY's escapes in place. libpqxx 6 can do that only into a tuple of fixed size.
void split_copy_line(std::string& line, Cells& cells) {
  constexpr std::string_view escapes = "b\bf\fn\nr\rt\tv\v";
  cells.clear();
  for (std::size_t start = 0; start < line.size();) {
    const std::size_t end = std::min(line.find('\t', start), line.size() - 1);
    const std::string_view raw(&line[start], end - start);
    std::size_t length = std::min(raw.find('\\'), raw.size());
    const bool null = raw == "\\N";
    for (std::size_t i = length; i < raw.size(); ++i) {
      const bool escaped = raw[i] == '\\';
      const char c = raw[escaped ? ++i : i];
      const std::size_t escape = escaped ? escapes.find(c) : std::string_view::npos;
      line[start + length++] = escape == std::string_view::npos ? c : escapes[escape + 1];
    }
    cells.push_back(null ? std::string_view() : raw.substr(0, length));
    start = end + 1;
  }
}

void copy_out(pqxx::nontransaction& work, const std::string& query, const CellReader& read) {
  pqxx::stream_from rows(work, "(" + query + ")");
  Cells cells;
  for (std::string line; rows.get_raw_line(line);) {
    if (line.empty() || line.back() != '\n') line += '\n';
    split_copy_line(line, cells);
    read(cells);
  }
  rows.complete();
}

#endif

}  // namespace

struct Connection::Session {
  explicit Session(const std::string& settings) : connection(settings), quiet(connection) {
    forbid_reconnecting(connection);
  }

  pqxx::connection connection;
  pqxx::quiet_errorhandler quiet;
};

Connection::Connection(std::unique_ptr<Session> session) : session_(std::move(session)) {}
Connection::~Connection() = default;

Result<std::unique_ptr<Connection>> Connection::open(const std::string& url) {
  BERTH_ASSIGN(const std::string settings, with_defaults(url));
  std::unique_ptr<Session> session;
  BERTH_TRY(guarded([&] { session = std::make_unique<Session>(settings); }));
  return std::unique_ptr<Connection>(new Connection(std::move(session)));
}

Status Connection::run(const std::string& sql, const std::vector<std::string>& parameters,
                       const CellReader& read) {
  return guarded([&] {
    pqxx::nontransaction work(session_->connection);
    const pqxx::result rows = parameters.empty() ? work.exec(sql) : execute(work, sql, parameters);
    if (!read) return;
    Cells cells;
    for (const auto& row : rows) {
      cells.clear();
      for (const auto& field : row) {
        cells.push_back(field.is_null() ? std::string_view()
                                        : std::string_view(field.c_str(), field.size()));
      }
      read(cells);
    }
  });
}

Status Connection::stream(const std::string& query, const CellReader& read) {
  return guarded([&] {
    pqxx::nontransaction work(session_->connection);
    copy_out(work, query, read);
  });
}

Status Connection::await_notification(std::chrono::milliseconds timeout) {
  return guarded([&] {
    session_->connection.await_notification(timeout.count() / 1000, timeout.count() % 1000 * 1000);
  });
}

}  // namespace berth::store
