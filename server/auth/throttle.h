#pragma once

#include <string_view>

#include "model/error.h"
#include "server/auth/secret_memory.h"

namespace berth::server {

// Allows each key a burst of failures, and then one in each interval. Thread-safe, though
// failures at the same instant may count as one.
class Throttle {
 public:
  Throttle(int burst, Duration interval) : burst_(burst), interval_(interval) {}

  // RESOURCE_EXHAUSTED, saying how long to wait, if the key has no try left.
  [[nodiscard]] Status check(std::string_view key, Time now) const {
    const Duration wait = forgiven_at(key, now) - now - (burst_ - 1) * interval_;
    if (wait <= Duration(0)) return {};
    return fail(ErrorCode::resource_exhausted,
                "too many failed attempts to sign in; check the credentials and try again in {}",
                format_duration(std::chrono::ceil<std::chrono::seconds>(wait)));
  }

  void count_failure(std::string_view key, Time now) {
    const Time forgiven = forgiven_at(key, now) + interval_;
    debts_.remember(key, forgiven, forgiven, now);
  }

 private:
  [[nodiscard]] Time forgiven_at(std::string_view key, Time now) const {
    return debts_.recall(key, now).value_or(now);
  }

  int burst_;
  Duration interval_;
  SecretMemory<Time> debts_;
};

}  // namespace berth::server
