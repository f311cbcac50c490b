#include "store/postgres/pqxx_connection.h"

#include <libpq-fe.h>
#include <pqxx/pqxx>

#include "store/postgres/errors.h"

// Each version deprecates some call that another needs.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace berth::store {
namespace {

#if PQXX_VERSION_MAJOR >= 7

// A connection whose libpq handle is known.
class OpenConnection {
 public:
  explicit OpenConnection(const std::string& settings)
      : handle_(pqxx::connection(settings).release_raw_connection()),
        connection_(pqxx::connection::seize_raw_connection(handle_)) {}

  [[nodiscard]] pqxx::connection& get() { return connection_; }
  [[nodiscard]] PGconn* handle() const { return handle_; }

 private:
  PGconn* handle_;
  pqxx::connection connection_;
};

pqxx::result execute_with(pqxx::transaction_base& work, const std::string& sql,
                          const std::vector<std::string>& parameters) {
  pqxx::params values;
  for (const std::string& parameter : parameters) values.append(pqxx::binary_cast(parameter));
  return work.exec_params(sql, values);
}

void set_savepoint_now(pqxx::transaction_base& /*savepoint*/) {}

#else

struct ConnectAndKeepHandle : pqxx::connect_direct {
  using connect_direct::connect_direct;
  handle do_startconnect(handle old) override {
    return kept = connect_direct::do_startconnect(old);
  }

  PGconn* kept = nullptr;
};

// A connection whose libpq handle is known. The policy is a base so that it is made first.
class OpenConnection : ConnectAndKeepHandle, pqxx::connection_base {
 public:
  explicit OpenConnection(const std::string& settings)
      : ConnectAndKeepHandle(settings),
        connection_base(static_cast<pqxx::connectionpolicy&>(*this)) {
    init();
    // It would otherwise reconnect unasked, to a session without our locks.
    inhibit_reactivation(true);
  }
  ~OpenConnection() noexcept override { close(); }
  OpenConnection(const OpenConnection&) = delete;
  OpenConnection& operator=(const OpenConnection&) = delete;

  [[nodiscard]] pqxx::connection_base& get() { return *this; }
  [[nodiscard]] PGconn* handle() const { return kept; }
};

pqxx::result execute_with(pqxx::transaction_base& work, const std::string& sql,
                          const std::vector<std::string>& parameters) {
  const std::vector<pqxx::binarystring> values(parameters.begin(), parameters.end());
  return work.exec_params(sql, pqxx::prepare::make_dynamic_params(values));
}

// 6.4 puts it off until the first statement without parameters, which may never come.
void set_savepoint_now(pqxx::transaction_base& savepoint) { savepoint.exec(""); }

#endif

pqxx::result execute(pqxx::transaction_base& work, const std::string& sql,
                     const std::vector<std::string>& parameters) {
  return parameters.empty() ? work.exec(sql) : execute_with(work, sql, parameters);
}

void read_rows(const pqxx::result& rows, const CellReader& read) {
  Cells cells;
  for (const auto& row : rows) {
    cells.clear();
    for (const auto& field : row) {
      cells.push_back(field.is_null() ? std::string_view()
                                      : std::string_view(field.c_str(), field.size()));
    }
    read(cells);
  }
}

}  // namespace

struct PqxxConnection::State {
  explicit State(const std::string& settings) : connection(settings) {}

  template <typename Call>
  Status guarded(const Call& call) {
    try {
      call();
      return {};
    } catch (const pqxx::insufficient_privilege& error) {
      // 6.4 leaves out this one's SQLSTATE.
      return refusal("42501", error.what());
    } catch (const pqxx::sql_error& error) {
      return refusal(error.sqlstate(), error.what());
    } catch (const std::exception& error) {
      // 6.4 does not say why a connection was lost.
      return out_of_reach(connection.get().is_open() ? error.what()
                                                     : PQerrorMessage(connection.handle()));
    }
  }

  OpenConnection connection;
  // A transaction, and the savepoints within it.
  std::vector<std::unique_ptr<pqxx::dbtransaction>> transactions;
};

Result<std::unique_ptr<PqxxConnection>> PqxxConnection::open(const std::string& settings) {
  try {
    return std::unique_ptr<PqxxConnection>(new PqxxConnection(std::make_unique<State>(settings)));
  } catch (const std::exception& error) {
    return out_of_reach(error.what());
  }
}

PqxxConnection::PqxxConnection(std::unique_ptr<State> state) : state_(std::move(state)) {}

PqxxConnection::~PqxxConnection() {
  while (is_in_transaction()) roll_back();
}

Status PqxxConnection::run(const std::string& sql, const std::vector<std::string>& parameters,
                           const CellReader& read) {
  pqxx::result rows;
  BERTH_TRY(state_->guarded([&] {
    if (is_in_transaction()) {
      rows = execute(*state_->transactions.back(), sql, parameters);
    } else {
      pqxx::nontransaction alone(state_->connection.get());
      rows = execute(alone, sql, parameters);
    }
  }));
  if (read) read_rows(rows, read);
  return {};
}

Status PqxxConnection::begin() {
  return state_->guarded([&] {
    auto& transactions = state_->transactions;
    if (transactions.empty()) {
      transactions.push_back(std::make_unique<pqxx::work>(state_->connection.get()));
    } else {
      transactions.push_back(std::make_unique<pqxx::subtransaction>(*transactions.back()));
      set_savepoint_now(*transactions.back());
    }
  });
}

Status PqxxConnection::commit() {
  BERTH_CHECK(is_in_transaction());
  Status committed = state_->guarded([&] { state_->transactions.back()->commit(); });
  state_->transactions.pop_back();
  return committed;
}

void PqxxConnection::roll_back() {
  if (is_in_transaction()) state_->transactions.pop_back();
}

bool PqxxConnection::is_in_transaction() const { return !state_->transactions.empty(); }

Status PqxxConnection::await_notification(std::chrono::milliseconds timeout) {
  return state_->guarded([&] {
    state_->connection.get().await_notification(timeout.count() / 1000,
                                                timeout.count() % 1000 * 1000);
  });
}

int PqxxConnection::backend_pid() const { return state_->connection.get().backendpid(); }
int PqxxConnection::socket() const { return state_->connection.get().sock(); }
pg_conn* PqxxConnection::handle() const { return state_->connection.handle(); }

}  // namespace berth::store
