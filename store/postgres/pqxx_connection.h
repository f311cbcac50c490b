#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "model/error.h"
#include "store/postgres/cells.h"

// The only code that knows libpqxx. Keep this header valid C++17: libpqxx 7.8 links with no other.

struct pg_conn;

namespace berth::store {

// libpqxx 6.4, or 7.8 and later, with errors as values. A call blocks for as long as Postgres is
// silent. `Connection` says what each does.
class PqxxConnection {
 public:
  [[nodiscard]] static Result<std::unique_ptr<PqxxConnection>> open(const std::string& settings);
  // Rolls back what is open.
  ~PqxxConnection();
  PqxxConnection(const PqxxConnection&) = delete;
  PqxxConnection& operator=(const PqxxConnection&) = delete;

  [[nodiscard]] Status run(const std::string& sql, const std::vector<std::string>& parameters,
                           const CellReader& read);

  [[nodiscard]] Status begin();
  [[nodiscard]] Status commit();
  void roll_back();
  [[nodiscard]] bool is_in_transaction() const;

  [[nodiscard]] Status await_notification(std::chrono::milliseconds timeout);

  [[nodiscard]] int backend_pid() const;
  [[nodiscard]] int socket() const;
  // For `binary_protocol.h`.
  [[nodiscard]] pg_conn* handle() const;

 private:
  struct State;
  explicit PqxxConnection(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

}  // namespace berth::store
