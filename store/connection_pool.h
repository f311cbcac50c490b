#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <vector>

#include "store/connection.h"

namespace berth::store {

// Connections for reading. It holds no more than the threads that use it at once. Thread-safe.
class ConnectionPool {
 public:
  explicit ConnectionPool(std::string url) : url_(std::move(url)) {}

  // Calls `read`, which returns a Result, with a connection. It must be safe to call twice: a
  // connection may have died while it was idle.
  template <typename Read>
  [[nodiscard]] std::invoke_result_t<Read, Connection&> read(const Read& read) {
    if (std::unique_ptr<Connection> idle = take_idle()) {
      auto result = read(*idle);
      if (keep(std::move(idle), result ? nullptr : &result.error())) return result;
    }
    BERTH_ASSIGN(std::unique_ptr<Connection> fresh, Connection::open(url_));
    auto result = read(*fresh);
    keep(std::move(fresh), result ? nullptr : &result.error());
    return result;
  }

 private:
  std::unique_ptr<Connection> take_idle() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<Connection> connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  // When one connection is found dead, the others most likely are too.
  bool keep(std::unique_ptr<Connection> connection, const Error* error) {
    const std::lock_guard lock(mutex_);
    if (error != nullptr && error->code == ErrorCode::unavailable) {
      idle_.clear();
      return false;
    }
    idle_.push_back(std::move(connection));
    return true;
  }

  const std::string url_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace berth::store
