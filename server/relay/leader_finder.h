#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "store/leader/leader_contact.h"
#include "store/postgres/connection_pool.h"

namespace berth::server {

// Publishes this server's contact while it leads, and otherwise reads the leader's. It has a thread
// of its own, so that nobody else waits for Postgres. Thread-safe.
class LeaderFinder {
 public:
  // Nothing unless this server leads.
  using OwnContact = std::function<std::optional<store::LeaderContact>()>;

  explicit LeaderFinder(std::string database_url) : database_(std::move(database_url)) {}

  // `on_change` is called when `leader` has a new answer.
  void start(OwnContact own_contact, std::function<void()> on_change);
  void stop() { thread_ = {}; }
  // The leader may have changed.
  void look_again();

  // Nothing between terms. Fails while Postgres does not answer.
  [[nodiscard]] Result<std::optional<store::LeaderContact>> leader() const;

 private:
  using Steady = std::chrono::steady_clock;

  [[nodiscard]] Result<std::optional<store::LeaderContact>> look(
      const std::optional<store::LeaderContact>& own);

  store::ConnectionPool database_;

  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  bool due_ = true;
  Result<std::optional<store::LeaderContact>> leader_;
  Steady::time_point found_at_;

  std::jthread thread_;
};

}  // namespace berth::server
