#pragma once

#include <functional>
#include <string>

#include "cli/framework/log_options.h"
#include "server/server.h"

// What `berth server` and `berth up` share.

namespace berth::cli {

struct ServingFlags {
  std::string config;
  server::ListenOptions listen;
  // These overrule the configuration.
  std::optional<std::uint16_t> port;
  std::optional<std::uint16_t> http_port;
  LogOptions log;
  bool json = false;
};

void add_serving_options(Command& command, ServingFlags& flags);

// Sets up logging and signals, and reads the configuration.
[[nodiscard]] Result<server::ServerOptions> prepare_serving(const ServingFlags& flags);

// Asks `check` until it passes, and logs what it says if that takes long. False if a stop signal
// came first.
[[nodiscard]] bool await_unless_stopped(const std::function<Status()>& check);

// Follows the configuration until a stop signal comes, or `tend` fails.
[[nodiscard]] Status serve_until_stopped(server::Server& server,
                                         const std::function<Status()>& tend);

// Where a client on this host finds that port of the server.
[[nodiscard]] std::string address_of(const server::ListenOptions& listen, std::uint16_t port);

// Prints the one line of standard output that scripts wait for.
void announce_ready(const ServingFlags& flags, const spec::Config& config, server::Ports ports);

}  // namespace berth::cli
