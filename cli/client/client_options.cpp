#include <algorithm>
#include <cstdlib>

#include "cli/client/client.h"
#include "cli/client/credentials.h"
#include "cli/framework/output.h"
#include "model/text.h"
#include "net/transport/endpoint.h"
#include "os/files.h"
#include "spec/documents/scalars.h"

// From flags, variables and saved contexts to the settings of a connection.

namespace berth::cli {
namespace {

Status check_address(const std::string& address) {
  if (const std::size_t scheme = address.find("://"); scheme != std::string::npos) {
    return invalid("give the server as HOST:PORT, without {}; its gRPC port is 50051 by default",
                   address.substr(0, scheme + 3));
  }
  const std::size_t colon = address.rfind(':');
  const bool has_port = colon != std::string::npos && colon > 0 &&
                        read_whole_number(address.substr(colon + 1), 65535).value_or(0) > 0;
  if (has_port) return {};
  return invalid("the server {} is not HOST:PORT, such as {}", spec::quote(address),
                 default_server);
}

// An address that is given outright never gets the credentials of a context that was not named.
Result<Context> base_context(const ClientOptions& options) {
  const char* variable = std::getenv("BERTH_SERVER");
  const std::string server =
      options.server.empty() && options.context.empty() && variable ? variable : options.server;
  Context context;
  if (server.empty() || !options.context.empty()) {
    BERTH_ASSIGN(const Contexts saved, read_contexts());
    const std::string& name = options.context.empty() ? saved.current : options.context;
    if (!name.empty()) {
      BERTH_ASSIGN(context, saved.find(name));
    }
  }
  if (!server.empty()) context.server = server;
  return context;
}

}  // namespace

void add_security_options(Command& command, ClientOptions& options) {
  command.flag("--tls", options.tls, "Use TLS; the default if credentials leave this machine");
  command.flag("--no-tls", options.no_tls, "Do not use TLS");
  command.option("--ca-file", options.ca_file, "Use TLS, and trust these certificates")
      .value("FILE")
      .environment("BERTH_CA_FILE");
  command.option("--token-file", options.token_file, "Send the bearer token in this file")
      .value("FILE")
      .environment("BERTH_TOKEN_FILE");
  command.option("--user", options.user, "Sign in by password, from $BERTH_PASSWORD or a file")
      .value("NAME")
      .environment("BERTH_USER");
  command.option("--password-file", options.password_file, "The file with --user's password")
      .value("FILE")
      .environment("BERTH_PASSWORD_FILE");
}

void add_connection_options(Command& command, ClientOptions& options) {
  const std::size_t first = command.options.size();
  command.option("--server", options.server, "The server's gRPC address [$BERTH_SERVER]")
      .value("HOST:PORT");
  command.option("--context", options.context, "A saved server; see `berth context`")
      .value("NAME")
      .environment("BERTH_CONTEXT");
  add_security_options(command, options);
  for (std::size_t index = first; index < command.options.size(); ++index) {
    command.options[index].section = "Connection flags";
  }
}

void add_client_options(Command& command, ClientOptions& options) {
  add_output_option(command, options.json);
  add_connection_options(command, options);
}

Status check_connection_flags(const ClientOptions& options) {
  if (options.no_tls && (options.tls || !options.ca_file.empty())) {
    return invalid("--no-tls contradicts {}", options.tls ? "--tls" : "--ca-file");
  }
  if (!options.token_file.empty() && !options.user.empty()) {
    return invalid("give either --token-file or --user, not both");
  }
  if (options.user.empty() && !options.password_file.empty()) {
    return invalid("--password-file needs --user");
  }
  return {};
}

Status check_server_list(const std::string& servers) {
  const std::vector<std::string> addresses = split_list(servers);
  if (addresses.empty()) return check_address(servers);
  for (const std::string& address : addresses) {
    BERTH_TRY(check_address(address));
  }
  return {};
}

Result<Context> choose_context(const ClientOptions& options) {
  BERTH_TRY(check_connection_flags(options));
  BERTH_ASSIGN(Context context, base_context(options));
  BERTH_TRY(check_server_list(context.server));
  if (!options.ca_file.empty()) context.ca_file = options.ca_file;
  if (options.tls || options.no_tls || !options.ca_file.empty()) context.tls = !options.no_tls;
  if (!options.token_file.empty()) context.credentials = TokenFile{options.token_file};
  if (!options.user.empty()) {
    context.credentials =
        PasswordCredentials{.user = options.user, .password_file = options.password_file};
  }
  return context;
}

Result<net::ChannelOptions> channel_options(const Context& context) {
  BERTH_ASSIGN(Authorization authorization, make_authorization(context));
  return channel_options(context, std::move(authorization));
}

Result<net::ChannelOptions> channel_options(const Context& context, Authorization authorization) {
  net::ChannelOptions channel{.address = context.server, .authorization = std::move(authorization)};
  const bool credentials_travel =
      channel.authorization &&
      !std::ranges::all_of(split_list(context.server), net::names_this_machine);
  channel.tls = context.tls.value_or(credentials_travel || !context.ca_file.empty());
  if (channel.tls && !context.ca_file.empty()) {
    BERTH_ASSIGN(channel.certificate_authority, os::read_file(context.ca_file));
    if (channel.certificate_authority.find("-----BEGIN CERTIFICATE-----") == std::string::npos) {
      return invalid("{} holds no certificate in PEM form", context.ca_file);
    }
  }
  return channel;
}

Result<net::ChannelOptions> channel_options(const ClientOptions& options) {
  BERTH_ASSIGN(const Context context, choose_context(options));
  return channel_options(context);
}

}  // namespace berth::cli
