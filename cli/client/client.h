#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "cli/client/contexts.h"
#include "cli/framework/command.h"
#include "net/rpc/channel.h"

namespace berth::cli {

// How a command finds its server and proves who it is.
struct ClientOptions {
  std::string server;
  std::string context;
  bool tls = false;
  bool no_tls = false;
  std::string ca_file;
  std::string token_file;
  std::string user;
  std::string password_file;
  bool json = false;
};

// Adds the flags for TLS and credentials.
void add_security_options(Command& command, ClientOptions& options);
// Adds those, --server and --context.
void add_connection_options(Command& command, ClientOptions& options);
// Adds those, and `-o json`.
void add_client_options(Command& command, ClientOptions& options);

// Refuses flags that contradict each other.
[[nodiscard]] Status check_connection_flags(const ClientOptions& options);
[[nodiscard]] Status check_server_list(const std::string& servers);

// Joins the flags, the environment and the saved contexts. `--server` may list several addresses.
[[nodiscard]] Result<Context> choose_context(const ClientOptions& options);
[[nodiscard]] Result<net::ChannelOptions> channel_options(const Context& context);
[[nodiscard]] Result<net::ChannelOptions> channel_options(const ClientOptions& options);

// A call that is answered with a stream.
struct StreamCall {
  std::string_view method;
  // Sent again, as it then is, when the server comes back after a break.
  const google::protobuf::MessageLite& request;
  google::protobuf::MessageLite& message;
  // Called each time that `message` has been filled. False ends the call.
  std::function<bool()> on_message;
  std::function<void()> before_retry;
  std::stop_token stop;
};

// A connection whose errors tell a person what to do. Copies share the connection.
class Client {
 public:
  explicit Client(const net::ChannelOptions& options);
  [[nodiscard]] static Result<Client> connect(const ClientOptions& options);

  // Tries again for a while if the server is briefly away, so `method` must be safe to repeat.
  [[nodiscard]] Status call(std::string_view method, const google::protobuf::MessageLite& request,
                            google::protobuf::MessageLite& response) const;

  template <typename Response>
  [[nodiscard]] Result<Response> call(std::string_view method,
                                      const google::protobuf::MessageLite& request) const {
    Response response;
    BERTH_TRY(call(method, request, response));
    return response;
  }

  // For a method that answers with nothing of interest.
  [[nodiscard]] Status order(std::string_view method,
                             const google::protobuf::MessageLite& request) const;

  // A stop is no error.
  [[nodiscard]] Status read_stream(const StreamCall& call) const;

  // For a method that streams both ways. It is not tried again.
  [[nodiscard]] Result<std::unique_ptr<net::Stream>> open(std::string_view method) const;

  [[nodiscard]] const std::string& address() const;
  // What to append to a suggested command so that it reaches the same server.
  [[nodiscard]] const std::string& same_server() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Makes `command` one that connects and then calls `action(client, flags)`. Returns the flags, to
// which `Flags::client` has been added.
template <typename Flags, typename Action>
Flags& with_client(Command& command, Action action) {
  auto& flags = command.keep<Flags>();
  add_client_options(command, flags.client);
  command.action([&flags, action]() -> std::invoke_result_t<Action, const Client&, Flags&> {
    BERTH_ASSIGN(const Client client, Client::connect(flags.client));
    return action(client, flags);
  });
  return flags;
}

}  // namespace berth::cli
