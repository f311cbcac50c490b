#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>

#include "store/postgres/connection_pool.h"

namespace berth::store {

// Sends the long reads of lists, history and reports to a Postgres standby, if there is one. A read
// goes there only once the standby has all that the primary had committed when the read began, so
// no caller can tell which of the two answered. Thread-safe.
class HistoryReader {
 public:
  struct Counts {
    std::uint64_t on_standby = 0;
    std::uint64_t on_primary = 0;
  };

  // An empty URL names no standby.
  HistoryReader(ConnectionPool& primary, const std::string& standby_url) : primary_(primary) {
    if (!standby_url.empty()) standby_.emplace(standby_url, ServerRole::standby);
  }

  // As ConnectionPool::read does.
  template <typename Read>
  [[nodiscard]] std::invoke_result_t<Read, Connection&> read(const Read& read) {
    std::optional<std::invoke_result_t<Read, Connection&>> answer;
    const bool is_answered = try_standby([&](Connection& connection) -> Status {
      answer.emplace(read(connection));
      // Any other error is the caller's, and the primary would give it too.
      const bool is_at_fault = !*answer && (answer->error().code == ErrorCode::unavailable ||
                                            answer->error().code == ErrorCode::internal);
      return is_at_fault ? Status(fail(answer->error())) : Status();
    });
    ++(is_answered ? on_standby_ : on_primary_);
    return is_answered ? std::move(*answer) : primary_.read(read);
  }

  // Nothing without a standby.
  [[nodiscard]] std::optional<Counts> counts() const {
    return standby_ ? std::optional(Counts{on_standby_, on_primary_}) : std::nullopt;
  }

  void close_unused() {
    if (standby_) standby_->close_unused();
  }

 private:
  using Steady = std::chrono::steady_clock;

  [[nodiscard]] bool try_standby(const std::function<Status(Connection&)>& read);

  ConnectionPool& primary_;
  std::optional<ConnectionPool> standby_;
  // After it has lagged or failed, the standby is left alone until then.
  std::atomic<Steady::time_point> rests_until_{Steady::time_point::min()};
  std::atomic<bool> has_failed_ = false;
  std::atomic<std::uint64_t> on_standby_ = 0;
  std::atomic<std::uint64_t> on_primary_ = 0;
};

}  // namespace berth::store
