#include "executor/pods/pod_tunnels.h"

#include "model/text.h"
#include "net/text/encoding.h"
#include "os/clock.h"

// Kubernetes puts several streams on one WebSocket. The first byte of a message names its stream.

namespace berth::executor {
namespace {

constexpr std::string_view protocol_with_close = "v5.channel.k8s.io";
constexpr std::string_view older_protocol = "v4.channel.k8s.io";

enum ExecStream : char { exec_input, exec_output, exec_errors, exec_status, exec_resize };
// A forwarded connection cannot be closed in one direction, so it is closed whole once the client
// has no more to send and the job has been silent for this long.
constexpr Duration half_closed_patience = std::chrono::seconds(20);
constexpr char close_stream = '\xff';
enum PortStream : char { port_data, port_errors };

// The pod's name is used again by the job's next attempt, and could be taken by anybody.
Result<kube::Object> read_own_pod(const kube::Client& client, const OwnPods& pods,
                                  const std::string& run_id, const std::stop_token& stop) {
  const std::optional<PodState> known = pods.find(run_id);
  const auto has_ended = [] {
    return fail(ErrorCode::failed_precondition, "the job's pod no longer runs");
  };
  if (!known || known->outcome) return has_ended();
  BERTH_ASSIGN(
      kube::Object pod,
      client.call({.path = kube::pods.path(known->name_space, known->name), .stop = stop}));
  if (kube::metadata_of(pod.root(), "uid") != known->uid) return has_ended();
  return pod;
}

std::string path_of_pod(const kube::Object& pod) {
  return kube::pods.path(kube::metadata_of(pod.root(), "namespace"),
                         kube::metadata_of(pod.root(), "name"));
}

// Runs until the socket closes. `end_input` is called once, and is null if the job cannot be told.
Status copy_both_ways(net::WebSocket& socket, Tunnel& tunnel, const std::stop_token& stop,
                      const std::function<void(char stream, std::string_view bytes)>& take,
                      std::function<void()> end_input) {
  const bool may_half_close = end_input != nullptr;
  Time active_at = os::now();
  const auto on_message = [&](std::string_view message) {
    active_at = os::now();
    if (!message.empty()) take(message.front(), message.substr(1));
  };
  tunnel.announce_open();
  while (socket.exchange([&] { return tunnel.takes_output(); }, on_message)) {
    if (const auto size = tunnel.take_resize()) {
      socket.send(fmt::format(R"({}{{"Width":{},"Height":{}}})", char{exec_resize}, size->columns(),
                              size->rows()));
    }
    if (const std::string input = socket.has_unsent() ? "" : tunnel.peek_input(); !input.empty()) {
      static_assert(char{exec_input} == char{port_data});
      socket.send(char{exec_input} + input);
      tunnel.consume_input(input.size());
    }
    if (end_input && tunnel.has_input_ended()) std::exchange(end_input, nullptr)();
    const bool is_half_closed = !may_half_close && tunnel.has_input_ended();
    if (!is_half_closed || socket.has_unsent() || !tunnel.takes_output()) active_at = os::now();
    if (os::now() - active_at >= half_closed_patience) break;
    const auto events = static_cast<short>((tunnel.takes_output() ? POLLIN : 0) |
                                           (socket.has_unsent() ? POLLOUT : 0));
    std::array watched{pollfd{events == 0 ? -1 : socket.descriptor(), events, 0}};
    if (!tunnel.wait(watched, stop, std::chrono::seconds(1)))
      return fail(ErrorCode::cancelled, "the client has gone");
  }
  return {};
}

Result<std::optional<int>> exit_code_in(const std::string& status_text) {
  const Result<kube::Object> status = kube::Object::parse(status_text);
  if (!status)
    return fail(ErrorCode::aborted, "the connection to the job's pod ended before the command did");
  if ((*status)["status"].text() == "Success") return 0;
  for (const kube::Value cause : (*status)["details"]["causes"]) {
    if (cause["reason"].text() == "ExitCode")
      return to_number<int>(cause["message"].text()).value_or(1);
  }
  return fail(ErrorCode::failed_precondition, "{}", (*status)["message"].text());
}

Result<std::optional<int>> exec_in_pod(const kube::Client& client, const kube::Object& pod,
                                       const v1::TunnelOpening& opening, Tunnel& tunnel,
                                       const std::stop_token& stop) {
  const std::string container = opening.container().empty()
                                    ? kube::text_of((*pod["spec"]["containers"].begin())["name"])
                                    : opening.container();
  std::string path = fmt::format("{}/exec?container={}&stdin={}&stdout=true&stderr={}&tty={}",
                                 path_of_pod(pod), net::url_encode(container), opening.has_input(),
                                 !opening.has_terminal(), opening.has_terminal());
  for (const std::string& word : opening.command()) path += "&command=" + net::url_encode(word);
  BERTH_ASSIGN(const auto opened,
               client.open_socket({.path = path, .stop = stop},
                                  fmt::format("{}, {}", protocol_with_close, older_protocol)));
  if (opening.has_terminal()) {
    v1::TunnelInput first_size;
    *first_size.mutable_resize() = opening.terminal();
    tunnel.feed(first_size);
  }
  std::string status;
  const auto take = [&](char stream, std::string_view bytes) {
    if (stream == exec_output || stream == exec_errors) tunnel.send(bytes, stream == exec_errors);
    if (stream == exec_status) status += bytes.substr(0, max_message_bytes);
  };
  const auto end_input = [&] {
    if (!opening.has_input()) return;
    if (opened.response.header("sec-websocket-protocol") == protocol_with_close) {
      return opened.socket->send(std::string{close_stream, exec_input});
    }
    tunnel.send("berth: before Kubernetes 1.30 a command cannot be told that its input has ended\n",
                true);
  };
  BERTH_TRY(copy_both_ways(*opened.socket, tunnel, stop, take, end_input));
  return exit_code_in(status);
}

Result<std::optional<int>> forward_to_pod(const kube::Client& client, const kube::Object& pod,
                                          std::uint32_t port, Tunnel& tunnel,
                                          const std::stop_token& stop) {
  if (pod["spec"]["hostNetwork"].text() == "true") {
    return fail(
        ErrorCode::failed_precondition,
        "the job uses its node's network, whose ports are not all the job's; use berth exec");
  }
  BERTH_ASSIGN(
      const auto opened,
      client.open_socket(
          {.path = fmt::format("{}/portforward?ports={}", path_of_pod(pod), port), .stop = stop},
          std::string(older_protocol)));
  // Each stream begins with the port's number.
  std::array<std::size_t, 2> to_skip{2, 2};
  std::string problem;
  const auto take = [&](char stream, std::string_view bytes) {
    std::size_t& skip = to_skip.at(stream == port_data ? 0 : 1);
    const std::size_t skipped = std::min(skip, bytes.size());
    skip -= skipped;
    bytes.remove_prefix(skipped);
    stream == port_data ? tunnel.send(bytes, false)
                        : void(problem += bytes.substr(0, max_message_bytes));
  };
  BERTH_TRY(copy_both_ways(*opened.socket, tunnel, stop, take, nullptr));
  if (!problem.empty()) return fail(ErrorCode::aborted, "{}", problem);
  return std::nullopt;
}

}  // namespace

Result<std::optional<int>> serve_pod_tunnel(const kube::Client& client, const OwnPods& pods,
                                            const v1::TunnelOrder& order, Tunnel& tunnel,
                                            const std::stop_token& stop) {
  const v1::TunnelOpening& opening = order.input().opening();
  BERTH_ASSIGN(const kube::Object pod, read_own_pod(client, pods, order.run_id(), stop));
  return opening.port() == 0 ? exec_in_pod(client, pod, opening, tunnel, stop)
                             : forward_to_pod(client, pod, opening.port(), tunnel, stop);
}

}  // namespace berth::executor
