#include "cli/framework/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

namespace berth::cli {
namespace {

std::atomic<int> stop_signal = 0;
// Never read, so that it stays readable for every waiter.
std::array<int, 2> stop_pipe{-1, -1};

void on_stop_signal(int number) {
  const int earlier = stop_signal.exchange(number);
  if (earlier == SIGINT && number == SIGINT) _exit(128 + SIGINT);
  if (earlier == 0 && write(stop_pipe[1], "", 1) < 0) _exit(128 + number);
}

}  // namespace

void catch_stop_signals() {
  if (stop_pipe[0] >= 0) return;
  BERTH_CHECK(pipe2(stop_pipe.data(), O_CLOEXEC) == 0);

  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Under nohup, a hang-up must stay ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

int wait_for_stop(Duration patience) {
  pollfd wanted{.fd = stop_pipe[0], .events = POLLIN};
  const Duration wait = std::clamp<Duration>(patience, Duration(0), std::chrono::hours(24));
  poll(&wanted, 1, static_cast<int>(wait.count()));
  return stop_signal;
}

int wait_for_stop() {
  while (wait_for_stop(std::chrono::hours(1)) == 0) {
  }
  return stop_signal;
}

}  // namespace berth::cli
