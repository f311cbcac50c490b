#include "cli/framework/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <optional>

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

std::atomic<bool> has_hang_up = false;

void on_hang_up(int /*number*/) { has_hang_up = true; }

bool has_terminal() {
  const int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  if (terminal < 0) return errno != ENXIO && errno != EIO && errno != ENOENT && errno != EACCES;
  close(terminal);
  return true;
}

// A shell passes a hang-up on just as `kill` would send it, and may do so before the terminal has
// gone. So a hang-up is the terminal's if the two happen at about the same time.
struct TerminalWatch {
  using Steady = std::chrono::steady_clock;

  bool is_closed(bool is_hung_up) {
    if (!is_on) return false;
    if (is_hung_up) hung_up_at = Steady::now();
    if (!lost_at && !has_terminal()) lost_at = Steady::now();
    return hung_up_at && lost_at &&
           std::chrono::abs(*hung_up_at - *lost_at) < std::chrono::seconds(3);
  }

  bool is_on = false;
  std::optional<Steady::time_point> hung_up_at;
  std::optional<Steady::time_point> lost_at;
} terminal_watch;

}  // namespace

void catch_reload_signal() {
  struct sigaction action{};
  struct sigaction earlier{};
  action.sa_handler = on_hang_up;
  action.sa_flags = SA_RESTART;
  sigaction(SIGHUP, &action, &earlier);
  terminal_watch.is_on = earlier.sa_handler != SIG_IGN && has_terminal();
}

bool take_reload_signal() {
  const bool is_hung_up = has_hang_up.exchange(false);
  if (!terminal_watch.is_closed(is_hung_up)) return is_hung_up;
  on_stop_signal(SIGHUP);
  return false;
}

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
