#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <vector>

#include "store/postgres/connection.h"

namespace berth::store {

// How long a read may go without an answer: one that finds its rows by key, and any other.
constexpr Duration lookup_patience = std::chrono::seconds(10);
constexpr Duration search_patience = std::chrono::minutes(2);

// Connections for reading. It holds no more than the threads that have lately used it at once.
// Thread-safe.
class ConnectionPool {
 public:
  explicit ConnectionPool(std::string url, ServerRole role = ServerRole::primary)
      : url_(std::move(url)), role_(role) {}

  // Calls `read`, which returns a Result, with a connection. It must be safe to call twice: a
  // connection may have died while it was idle.
  template <typename Read>
  [[nodiscard]] std::invoke_result_t<Read, Connection&> read(const Read& read,
                                                             Duration patience = search_patience) {
    if (std::unique_ptr<Connection> idle = take_idle()) {
      auto result = read(with_patience(*idle, patience));
      if (keep(std::move(idle), result ? nullptr : &result.error())) return result;
    }
    BERTH_ASSIGN(std::unique_ptr<Connection> fresh, Connection::open(url_, role_));
    auto result = read(with_patience(*fresh, patience));
    keep(std::move(fresh), result ? nullptr : &result.error());
    return result;
  }

  // A connection for the caller to keep. Postgres may refuse a new one only because the readers
  // hold all that it allows, so one of theirs is handed over then: an idle one, or at a later call
  // the first that has come back.
  [[nodiscard]] Result<std::unique_ptr<Connection>> open_ahead_of_readers() {
    Result<std::unique_ptr<Connection>> fresh = Connection::open(url_, role_);
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Connection> readers = std::move(set_aside_);
    if (!fresh && !readers) readers = pop_idle();
    is_one_wanted_ = !fresh && !readers;
    if (fresh || !readers) return fresh;
    return readers;
  }

  // Other replicas and programs count against the same limit. Call this every few seconds.
  void close_unused() {
    const std::lock_guard lock(mutex_);
    std::erase_if(idle_,
                  [](const Idle& idle) { return Steady::now() - idle.since > longest_idle; });
  }

  // Another connection has found Postgres hung, so these wait no longer either.
  void give_up() {
    ++hangs_;
    const std::lock_guard lock(mutex_);
    idle_.clear();
    set_aside_.reset();
  }

 private:
  using Steady = std::chrono::steady_clock;
  static constexpr Duration longest_idle = std::chrono::seconds(10);

  struct Idle {
    std::unique_ptr<Connection> connection;
    Steady::time_point since;
  };

  Connection& with_patience(Connection& connection, Duration patience) {
    connection.set_patience([this, patience, hangs = hangs_.load()](Duration silence) {
      return silence >= patience || hangs_ != hangs;
    });
    return connection;
  }

  std::unique_ptr<Connection> take_idle() {
    const std::lock_guard lock(mutex_);
    return pop_idle();
  }

  // Requires the mutex.
  std::unique_ptr<Connection> pop_idle() {
    if (idle_.empty()) return nullptr;
    std::unique_ptr<Connection> connection = std::move(idle_.back().connection);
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
    if (std::exchange(is_one_wanted_, false)) {
      set_aside_ = std::move(connection);
    } else {
      idle_.push_back({std::move(connection), Steady::now()});
    }
    return true;
  }

  const std::string url_;
  const ServerRole role_;
  std::atomic<std::uint64_t> hangs_ = 0;
  std::mutex mutex_;
  std::vector<Idle> idle_;
  bool is_one_wanted_ = false;
  std::unique_ptr<Connection> set_aside_;
};

}  // namespace berth::store
