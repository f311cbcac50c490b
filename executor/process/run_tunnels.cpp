#include "executor/process/run_tunnels.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/socket.h>

#include <array>
#include <csignal>

#include "executor/process/job_command.h"
#include "executor/process/process_table.h"
#include "executor/process/run_ports.h"
#include "model/tunnel_window.h"

namespace berth::executor {
namespace {

constexpr Duration exit_check_period{20};
constexpr Duration hang_up_grace{500};

// One end each of a command's streams, or of a connection. Any may be absent.
struct StreamEnds {
  os::Descriptor input{-1};
  os::Descriptor output{-1};
  os::Descriptor errors{-1};
};

os::Descriptor copy_of(const os::Descriptor& original) {
  return os::Descriptor(::fcntl(original.get(), F_DUPFD_CLOEXEC, 0));
}

void set_terminal_size(int terminal, const v1::TerminalSize& size) {
  const winsize window{static_cast<std::uint16_t>(size.rows()),
                       static_cast<std::uint16_t>(size.columns())};
  ::ioctl(terminal, TIOCSWINSZ, &window);
}

class LocalCopier {
 public:
  LocalCopier(Tunnel& tunnel, StreamEnds ends) : tunnel_(tunnel), ends_(std::move(ends)) {
    for (const int each : {ends_.input.get(), ends_.output.get(), ends_.errors.get()}) {
      ::fcntl(each, F_SETFL, O_NONBLOCK);
    }
  }

  // Until `has_ended` says so, and all that was written before has been read.
  Status copy(const os::Descriptor& run, const std::stop_token& stop,
              const std::function<bool()>& has_ended) {
    tunnel_.announce_open();
    while (true) {
      const bool was_over = has_ended();
      const bool has_output = read_output(ends_.output, false);
      if (!read_output(ends_.errors, true) && !has_output && was_over) return {};
      const bool has_input = write_input();
      const bool reads = tunnel_.takes_output();
      std::array watched{pollfd{has_input ? ends_.input.get() : -1, POLLOUT, 0},
                         pollfd{reads ? ends_.output.get() : -1, POLLIN, 0},
                         pollfd{reads ? ends_.errors.get() : -1, POLLIN, 0},
                         pollfd{was_over ? -1 : run.get(), 0, 0}};
      if (!tunnel_.wait(watched, stop, exit_check_period))
        return fail(ErrorCode::cancelled, "the client has gone");
      if (watched.back().revents != 0 && !has_ended())
        return fail(ErrorCode::aborted, "the job has ended");
    }
  }

  [[nodiscard]] bool has_output_ended() const { return !ends_.output.is_open(); }

 private:
  // Returns whether there may be more at once.
  bool read_output(os::Descriptor& source, bool is_errors) {
    if (!source.is_open() || !tunnel_.takes_output()) return source.is_open();
    std::array<char, tunnel_piece_bytes> buffer;
    const ssize_t count = ::read(source.get(), buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EAGAIN)) source = os::Descriptor();
    if (count > 0) tunnel_.send({buffer.data(), static_cast<std::size_t>(count)}, is_errors);
    return count > 0;
  }

  // Returns whether some may be left.
  bool write_input() {
    if (const auto size = tunnel_.take_resize()) set_terminal_size(ends_.output.get(), *size);
    const int sink = ends_.input.get();
    if (const std::string input = tunnel_.peek_input(); !input.empty()) {
      const ssize_t count = ::write(sink, input.data(), input.size());
      // What nobody reads any more is dropped.
      const bool is_unwanted = count < 0 && errno != EAGAIN;
      tunnel_.consume_input(is_unwanted ? input.size() : std::max<ssize_t>(count, 0));
      return true;
    }
    if (ends_.input.is_open() && tunnel_.has_input_ended()) {
      // For a terminal, for a connection, and for a pipe.
      if (::isatty(sink) != 0) std::ignore = ::write(sink, "\x04", 1);
      ::shutdown(sink, SHUT_WR);
      ends_.input = os::Descriptor();
    }
    return false;
  }

  Tunnel& tunnel_;
  StreamEnds ends_;
};

Status make_streams(const v1::TunnelOpening& opening, StreamEnds& ours, StreamEnds& theirs) {
  bool is_made = true;
  if (opening.has_terminal()) {
    int primary = -1;
    int secondary = -1;
    is_made = ::openpty(&primary, &secondary, nullptr, nullptr, nullptr) == 0;
    const std::array ends{os::Descriptor(primary), os::Descriptor(secondary)};
    set_terminal_size(primary, opening.terminal());
    ours = {copy_of(ends[0]), copy_of(ends[0])};
    theirs = {copy_of(ends[1]), copy_of(ends[1]), copy_of(ends[1])};
  } else {
    const auto join = [&](os::Descriptor& reader, os::Descriptor& writer) {
      std::array ends{-1, -1};
      is_made = is_made && ::pipe2(ends.data(), O_CLOEXEC) == 0;
      reader = os::Descriptor(ends[0]);
      writer = os::Descriptor(ends[1]);
    };
    if (opening.has_input()) join(theirs.input, ours.input);
    join(ours.output, theirs.output);
    join(ours.errors, theirs.errors);
  }
  if (is_made) return {};
  return fail(ErrorCode::resource_exhausted, "cannot start the command: {}", os::system_problem());
}

Result<os::Child> start_beside_run(const RunFolder& folder, const v1::RunLease& lease,
                                   const v1::TunnelOpening& opening, const StreamEnds& streams) {
  const std::string& first =
      lease.lease().job().mainobject().pod_spec().pod_spec().containers(0).name();
  if (!opening.container().empty() && opening.container() != first) {
    return invalid("the process backend runs only the container {}", first);
  }
  BERTH_ASSIGN(os::Command command, to_command(lease, folder.work(), folder.files()));
  command.arguments.assign(opening.command().begin(), opening.command().end());
  if (opening.has_terminal()) command.environment.emplace("TERM", "xterm");
  command.input = streams.input.get();
  command.output = streams.output.get();
  command.errors = streams.errors.get();
  command.own_process_group = true;
  command.takes_terminal = opening.has_terminal();
  command.signal_on_parent_death = SIGKILL;
  return os::Child::start(command);
}

Result<std::optional<int>> exec_beside_run(const RunFolder& folder, const v1::RunLease& lease,
                                           const os::Descriptor& run,
                                           const v1::TunnelOpening& opening, Tunnel& tunnel,
                                           const std::stop_token& stop) {
  StreamEnds ours;
  StreamEnds theirs;
  BERTH_TRY(make_streams(opening, ours, theirs));
  BERTH_ASSIGN(const os::Child child,
               start_beside_run(folder, lease, opening, std::exchange(theirs, {})));
  const Status copied = LocalCopier(tunnel, std::move(ours)).copy(run, stop, [&] {
    return child.poll().has_value();
  });
  const os::Exit exit = child.stop(SIGHUP, hang_up_grace);
  // A shell gives its jobs groups of their own.
  for (const pid_t left :
       ProcessTable().members(child.pid(), "BERTH_RUN_ID=" + lease.lease().job_run_id())) {
    ::kill(left, SIGKILL);
  }
  BERTH_TRY(copied);
  return exit.code;
}

}  // namespace

Result<std::optional<int>> serve_run_tunnel(const RunFolder& folder, const v1::TunnelOrder& order,
                                            Tunnel& tunnel, const std::stop_token& stop) {
  const os::Descriptor run = folder.open_control();
  const std::optional<v1::RunLease> lease = folder.lease();
  const std::optional<RunProgress> progress = folder.progress();
  if (!run.is_open() || !lease || !progress)
    return fail(ErrorCode::failed_precondition, "the job no longer runs");
  const v1::TunnelOpening& opening = order.input().opening();
  if (opening.port() == 0) return exec_beside_run(folder, *lease, run, opening, tunnel, stop);

  BERTH_ASSIGN(os::Descriptor socket,
               connect_to_run(progress->supervisor, order.run_id(), opening.port()));
  LocalCopier copier(tunnel, {copy_of(socket), std::move(socket)});
  BERTH_TRY(copier.copy(run, stop, [&] { return copier.has_output_ended(); }));
  return std::nullopt;
}

}  // namespace berth::executor
