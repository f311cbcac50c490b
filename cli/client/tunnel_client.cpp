#include "cli/client/tunnel_client.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <csignal>
#include <thread>

#include "cli/framework/output.h"
#include "cli/framework/signals.h"
#include "model/tunnel_window.h"

namespace berth::cli {
namespace {

constexpr Duration input_check_period{100};

bool write_whole(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR && errno != EAGAIN) return false;
    pollfd room{descriptor, POLLOUT, 0};
    if (count < 0) ::poll(&room, 1, -1);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return true;
}

class TunnelCopier {
 public:
  TunnelCopier(net::Stream& stream, const TunnelEnds& ends) : stream_(stream), ends_(ends) {}

  Result<std::optional<int>> run(const v1::TunnelOpening& opening) {
    v1::TunnelInput first;
    *first.mutable_opening() = opening;
    size_ = opening.terminal();
    write(first);
    std::jthread sender([this](const std::stop_token& stop) { send_input(stop); });
    std::optional<int> exit_code;
    for (v1::TunnelOutput output; stream_.read(output);) {
      if (output.has_exit_code()) exit_code = output.exit_code();
      take(output);
    }
    sender = {};
    BERTH_TRY(stream_.finish());
    return exit_code;
  }

 private:
  void take(const v1::TunnelOutput& output) {
    if (output.opened()) ends_.on_open();
    {
      const std::lock_guard lock(mutex_);
      room_ += output.opened() ? tunnel_window_bytes : output.received();
    }
    has_room_.notify_one();
    if (!write_whole(ends_.output, output.data())) return stream_.cancel();
    write_whole(ends_.errors, output.errors());
    v1::TunnelInput receipt;
    receipt.set_received(output.data().size() + output.errors().size());
    if (receipt.received() > 0) write(receipt);
  }

  void send_input(const std::stop_token& stop) {
    for (int input = ends_.input; !stop.stop_requested();) {
      if (wait_for_stop(Duration(0)) != 0) return stream_.cancel();
      std::unique_lock lock(mutex_);
      const bool may_send = has_room_.wait_for(lock, stop, input_check_period, [&] {
        return input >= 0 && room_ >= tunnel_piece_bytes;
      });
      lock.unlock();
      send_new_size();
      pollfd readable{input, POLLIN, 0};
      if (may_send && ::poll(&readable, 1, input_check_period.count()) > 0 && !send_piece(input))
        input = -1;
    }
  }

  // Returns whether more may come.
  bool send_piece(int input) {
    std::array<char, tunnel_piece_bytes> buffer;
    const ssize_t count = ::read(input, buffer.data(), buffer.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) return true;
    v1::TunnelInput piece;
    count > 0 ? piece.set_data(buffer.data(), count) : piece.set_ends(true);
    {
      const std::lock_guard lock(mutex_);
      room_ -= piece.data().size();
    }
    write(piece);
    return count > 0;
  }

  void send_new_size() {
    if (!ends_.terminal_size) return;
    v1::TunnelInput change;
    const v1::TerminalSize& size = *change.mutable_resize() = ends_.terminal_size();
    if (size.columns() == size_.columns() && size.rows() == size_.rows()) return;
    size_ = size;
    write(change);
  }

  void write(const v1::TunnelInput& message) {
    const std::lock_guard lock(writing_);
    stream_.write(message);
  }

  net::Stream& stream_;
  const TunnelEnds& ends_;
  v1::TerminalSize size_;
  std::mutex writing_;
  std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::size_t room_ = 0;
};

// While it lives, keys go to the job as they are typed, Ctrl-C too.
class RawTerminal {
 public:
  RawTerminal() {
    ::tcgetattr(STDIN_FILENO, &before_);
    termios raw = before_;
    ::cfmakeraw(&raw);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() { ::tcsetattr(STDIN_FILENO, TCSADRAIN, &before_); }

 private:
  termios before_{};
};

v1::TerminalSize own_terminal_size() {
  winsize window{};
  ::ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
  v1::TerminalSize size;
  size.set_columns(window.ws_col == 0 ? 80 : window.ws_col);
  size.set_rows(window.ws_row == 0 ? 24 : window.ws_row);
  return size;
}

}  // namespace

Result<std::optional<int>> copy_through_tunnel(const Client& client,
                                               const v1::TunnelOpening& opening,
                                               const TunnelEnds& ends) {
  BERTH_ASSIGN(
      const auto stream,
      client.open(opening.port() == 0 ? "berth.v1.Tunnels/Exec" : "berth.v1.Tunnels/PortForward"));
  return TunnelCopier(*stream, ends).run(opening);
}

void add_exec_options(Command& command, ExecFlags& flags) {
  command.flag("-i,--stdin", flags.has_input, "Pass standard input to the command");
  command.flag("-t,--tty", flags.has_terminal, "Give the command a terminal, as for a shell");
}

Result<int> exec_in_job(const Client& client, v1::TunnelOpening opening, ExecFlags flags) {
  if (flags.has_terminal && ::isatty(STDIN_FILENO) == 0) {
    warn("standard input is no terminal, so the command gets none");
    flags.has_terminal = false;
  }
  opening.set_has_input(flags.has_input);
  TunnelEnds ends{flags.has_input ? STDIN_FILENO : -1, STDOUT_FILENO, STDERR_FILENO};
  std::optional<RawTerminal> raw;
  if (flags.has_terminal) {
    *opening.mutable_terminal() = own_terminal_size();
    ends.terminal_size = own_terminal_size;
    if (flags.has_input) ends.on_open = [&] { raw.emplace(); };
  }
  const Result<std::optional<int>> code = copy_through_tunnel(client, opening, ends);
  if (const int signal = wait_for_stop(Duration(0)); signal != 0) return 128 + signal;
  if (!code && code.error().code == ErrorCode::cancelled) return 128 + SIGPIPE;
  BERTH_TRY(code);
  return code->value_or(1);
}

}  // namespace berth::cli
