#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"

// The only code that knows libpqxx. Keep this header valid C++17: libpqxx 7.8 links with no other.

namespace berth::store {

// One row in Postgres's text format. A NULL has a null `data()`.
using Cells = std::vector<std::string_view>;
using CellReader = std::function<void(const Cells&)>;

// One session with Postgres, for one thread at a time. It never reconnects by itself, and keeps no
// prepared statements, which a pooler would lose.
class Connection {
 public:
  // Errors never quote `url`, since it may hold a password.
  [[nodiscard]] static Result<std::unique_ptr<Connection>> open(const std::string& url);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Runs one statement, with parameters in Postgres's binary format. Without parameters it may be
  // several, and the rows are the last one's.
  [[nodiscard]] Status run(const std::string& sql, const std::vector<std::string>& parameters = {},
                           const CellReader& read = {});
  // Reads a query's rows as they arrive, without holding them all.
  [[nodiscard]] Status stream(const std::string& query, const CellReader& read);
  // Returns early when a channel that this session listens to is notified.
  [[nodiscard]] Status await_notification(std::chrono::milliseconds timeout);

 private:
  struct Session;
  explicit Connection(std::unique_ptr<Session> session);

  std::unique_ptr<Session> session_;
};

}  // namespace berth::store
