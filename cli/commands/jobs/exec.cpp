// exec and port-forward.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <list>
#include <thread>

#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/job_query.h"
#include "cli/client/tunnel_client.h"
#include "cli/commands/commands.h"
#include "cli/framework/signals.h"
#include "model/text.h"
#include "os/descriptor.h"
#include "spec/documents/scalars.h"

namespace berth::cli {
namespace {

struct EnterFlags {
  ClientOptions client;
  std::string job;
  std::string container;
  std::vector<std::string> command;
  ExecFlags streams;
  std::vector<std::pair<std::uint16_t, std::uint16_t>> local_and_remote_ports;
};

Result<std::string> find_job_to_enter(const Client& client, const std::string& reference) {
  BERTH_ASSIGN(const std::vector<Subject> subjects, resolve_jobs(client, {&reference, 1}));
  if (subjects.at(0).array_id().empty()) return id_of(subjects[0]);
  return invalid("{0} is an array; name one of its tasks, as in {0}_0", printable(reference));
}

Result<int> exec_as_asked(const EnterFlags& flags) {
  if (flags.command.empty())
    return invalid("give the command after --, as in: berth exec -it JOB -- sh");
  if (!std::ranges::all_of(flags.command, is_clean))
    return invalid("the command is not valid UTF-8");
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  v1::TunnelOpening opening;
  BERTH_ASSIGN(*opening.mutable_job_id(), find_job_to_enter(client, flags.job));
  opening.set_container(flags.container);
  opening.mutable_command()->Add(flags.command.begin(), flags.command.end());
  catch_stop_signals();
  return exec_in_job(client, std::move(opening), flags.streams);
}

Status read_ports(const std::string& text, EnterFlags& flags) {
  const std::size_t colon = text.find(':');
  const auto remote = to_number<std::uint16_t>(text.substr(colon + 1));
  const auto local =
      colon == 0 ? std::uint16_t{0} : to_number<std::uint16_t>(text.substr(0, colon));
  if (!local || remote.value_or(0) == 0) {
    return invalid("{} is no port; give 8888, 9000:8888 for a local port of 9000, or :8888 for any",
                   spec::quote(text));
  }
  flags.local_and_remote_ports.emplace_back(*local, *remote);
  return {};
}

// On loopback. A port of zero becomes the one that was chosen.
Result<os::Descriptor> listen_locally(std::uint16_t& port) {
  os::Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket.get(), generic, size) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    const std::string problem = os::system_problem();
    return invalid(
        "cannot listen on 127.0.0.1:{0}: {1}; choose another local port, or any with :{0}", port,
        problem);
  }
  ::getsockname(socket.get(), generic, &size);
  port = ntohs(address.sin_port);
  return socket;
}

// Gives each connection a thread. The first fault that no later connection would escape ends all.
class Forwarder {
 public:
  Forwarder(const Client& client, std::string job_id)
      : client_(client), job_id_(std::move(job_id)) {}

  void take(os::Descriptor socket, std::uint16_t port) {
    connections_.remove_if([](const Connection& each) { return each.is_done.load(); });
    Connection& connection = connections_.emplace_back();
    connection.thread =
        std::jthread([this, &connection, port, socket = std::move(socket)]() mutable {
          forward(std::exchange(socket, os::Descriptor()), port);
          connection.is_done = true;
        });
  }

  [[nodiscard]] Status finish() {
    connections_.clear();
    return outcome_;
  }

 private:
  struct Connection {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  void forward(const os::Descriptor& socket, std::uint16_t port) {
    v1::TunnelOpening opening;
    opening.set_job_id(job_id_);
    opening.set_port(port);
    const auto copied = copy_through_tunnel(client_, opening, {socket.get(), socket.get()});
    if (copied || copied.error().code == ErrorCode::cancelled) return;
    const ErrorCode code = copied.error().code;
    if (code == ErrorCode::aborted || code == ErrorCode::unavailable ||
        code == ErrorCode::resource_exhausted) {
      return warn(copied.error().message);
    }
    if (has_failed_.exchange(true)) return;
    outcome_ = fail(copied.error());
    ::kill(::getpid(), SIGTERM);
  }

  const Client& client_;
  const std::string job_id_;
  std::atomic<bool> has_failed_ = false;
  Status outcome_;
  std::list<Connection> connections_;
};

Status forward_ports(EnterFlags& flags) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(const std::string id, find_job_to_enter(client, flags.job));
  BERTH_ASSIGN(const auto jobs, find_jobs(client, {&id, 1}));
  if (jobs[0].state() != api::RUNNING) {
    return fail(ErrorCode::failed_precondition, "job {} is {}, and only a running job has ports",
                id, state_name(jobs[0].state()));
  }
  catch_stop_signals();
  std::vector<os::Descriptor> listeners;
  std::vector<pollfd> watched;
  for (auto& [local, remote] : flags.local_and_remote_ports) {
    BERTH_ASSIGN(listeners.emplace_back(), listen_locally(local));
    watched.push_back({listeners.back().get(), POLLIN, 0});
    print_line(fmt::format("Forwarding 127.0.0.1:{} to port {} of job {}", local, remote, id));
  }
  Forwarder forwarder(client, id);
  while (wait_for_stop(Duration(0)) == 0) {
    if (::poll(watched.data(), watched.size(), 100) <= 0) continue;
    for (std::size_t place = 0; place < watched.size(); ++place) {
      if (watched[place].revents == 0) continue;
      os::Descriptor socket(::accept4(watched[place].fd, nullptr, nullptr, SOCK_CLOEXEC));
      if (socket.is_open())
        forwarder.take(std::move(socket), flags.local_and_remote_ports[place].second);
    }
  }
  return forwarder.finish();
}

}  // namespace

void add_exec_command(Command& root) {
  Command& command =
      root.add("exec", "Run a command inside a running job",
               {"berth exec -it train -- bash", "berth exec sweep_17 -- nvidia-smi"});
  command.details = "It exits as the command does. A gang's name stands for rank 0.";
  auto& flags = command.keep<EnterFlags>();
  command.trailing = &flags.command;
  add_job_argument(command, flags.job);
  add_exec_options(command, flags.streams);
  command.option("-c,--container", flags.container, "Which container")
      .value("NAME")
      .by_default("the first");
  add_connection_options(command, flags.client);
  command.action([&flags] { return exec_as_asked(flags); });
}

void add_port_forward_command(Command& root) {
  Command& command =
      root.add("port-forward", "Reach a running job's port from this machine",
               {"berth port-forward notebook 8888", "berth port-forward train 9000:6006"});
  command.details =
      "It listens on 127.0.0.1, where this machine's other users can connect too, until Ctrl-C.";
  auto& flags = command.keep<EnterFlags>();
  add_job_argument(command, flags.job);
  command
      .custom("PORT", "The job's port, or LOCAL:PORT",
              [&flags](const std::string& text) { return read_ports(text, flags); })
      .required()
      .repeats();
  add_connection_options(command, flags.client);
  command.action([&flags] { return forward_ports(flags); });
}

}  // namespace berth::cli
