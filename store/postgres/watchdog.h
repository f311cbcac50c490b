#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "model/time.h"
#include "os/descriptor.h"

namespace berth::store {

// Ends a call that waits too long, by shutting its socket: libpqxx has no timeout, and a hung
// server still answers TCP's probes. Thread-safe.
class Watchdog {
 public:
  // `socket` is a duplicate, since libpq closes its own on a fault and the number is then reused.
  explicit Watchdog(os::Descriptor socket);

  void set_patience(std::function<bool(Duration)> gives_up);

  void begin_wait();
  void end_wait();

  // How long the call had waited, if it was given up.
  [[nodiscard]] std::optional<Duration> gave_up_after() const;

  // Makes every call fail at once.
  void shut_socket() const;

 private:
  void watch(const std::stop_token& stop);

  const os::Descriptor socket_;
  mutable std::mutex mutex_;
  std::function<bool(Duration)> gives_up_;
  // Nothing between calls.
  std::optional<Duration> waited_;
  std::optional<Duration> gave_up_after_;
  std::jthread thread_;
};

}  // namespace berth::store
