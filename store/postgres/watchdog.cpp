#include "store/postgres/watchdog.h"

#include <sys/socket.h>

namespace berth::store {
namespace {

constexpr Duration patience_check_period{250};

}  // namespace

Watchdog::Watchdog(os::Descriptor socket)
    : socket_(std::move(socket)), thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void Watchdog::set_patience(std::function<bool(Duration)> gives_up) {
  const std::lock_guard lock(mutex_);
  gives_up_ = std::move(gives_up);
}

void Watchdog::begin_wait() {
  const std::lock_guard lock(mutex_);
  waited_ = Duration(0);
}

void Watchdog::end_wait() {
  const std::lock_guard lock(mutex_);
  waited_.reset();
}

std::optional<Duration> Watchdog::gave_up_after() const {
  const std::lock_guard lock(mutex_);
  return gave_up_after_;
}

void Watchdog::shut_socket() const { ::shutdown(socket_.get(), SHUT_RDWR); }

// It counts periods rather than reading a clock, so that a pause of this process is not taken for
// Postgres's silence.
void Watchdog::watch(const std::stop_token& stop) {
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (
      !stopped.wait_for(lock, stop, patience_check_period, [&] { return stop.stop_requested(); })) {
    if (!waited_ || !gives_up_) continue;
    if (gives_up_(*waited_)) {
      gave_up_after_ = waited_;
      return shut_socket();
    }
    *waited_ += patience_check_period;
  }
}

}  // namespace berth::store
