#include "cli/commands/running/serving.h"

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/framework/output.h"
#include "cli/framework/signals.h"
#include "net/transport/endpoint.h"
#include "os/clock.h"
#include "os/files.h"

namespace berth::cli {
namespace {

struct ServerFlags {
  ServingFlags serving;
  std::string database;
  std::string read_database;
};

Status run_server(const ServerFlags& flags) {
  BERTH_ASSIGN(server::ServerOptions options, prepare_serving(flags.serving));
  options.database_url = flags.database;
  options.read_database_url = flags.read_database;
  BERTH_ASSIGN(const auto server, server::Server::start(options));
  if (await_unless_stopped([&] { return server->readiness(); })) {
    announce_ready(flags.serving, options.config, server->ports());
  }
  return serve_until_stopped(*server, [] { return Status(); });
}

Status read_first_config(const std::string& path, server::ServerOptions& options) {
  server::ConfigSource& source = options.config_source;
  BERTH_ASSIGN(source.text, os::read_file(path));
  BERTH_ASSIGN(spec::ConfigVersion version, spec::parse_config_version(source.text, path));
  options.config = std::move(version.config);
  source.settings = std::move(version.settings);
  std::error_code unreadable;
  if (path != "-" && std::filesystem::is_regular_file(path, unreadable)) source.path = path;
  return {};
}

// A SIGHUP that came before the server was ready.
bool is_reload_due = false;

}  // namespace

void add_serving_options(Command& command, ServingFlags& flags) {
  server::ListenOptions& listen = flags.listen;
  command
      .option("--config", flags.config, "The configuration file; a change, or SIGHUP, reloads it")
      .value("FILE")
      .environment("BERTH_CONFIG");
  command.option("--port", flags.port, "The gRPC port; 0 takes any that is free")
      .value("N")
      .by_default(std::to_string(listen.port));
  command.option("--http-port", flags.http_port, "The port of REST, metrics and health checks")
      .value("N")
      .by_default(std::to_string(listen.http_port));
  command.option("--executor-port", listen.executor_port, "Serve executors on this port alone")
      .value("N");
  command.option("--host", listen.host, "The address to listen on")
      .value("ADDRESS")
      .by_default(listen.host);
  add_log_options(command, flags.log);
  add_output_option(command, flags.json);
}

Result<server::ServerOptions> prepare_serving(const ServingFlags& flags) {
  if (flags.listen.executor_port == 0) return invalid("--executor-port must be from 1 to 65535");
  log::configure(flags.log.level, flags.log.format);
  server::ServerOptions options{.listen = flags.listen};
  if (!flags.config.empty()) BERTH_TRY(read_first_config(flags.config, options));
  const spec::ServerConfig& configured = options.config.server;
  server::ListenOptions& listen = options.listen;
  listen.port = flags.port.value_or(configured.grpc_port.value_or(listen.port));
  listen.http_port = flags.http_port.value_or(configured.http_port.value_or(listen.http_port));
  if (!listen.executor_port) listen.executor_port = configured.executor_port;
  for (const std::string& warning : options.config.warnings) {
    log::warning("a setting has no effect", {{"setting", warning}});
  }
  catch_stop_signals();
  catch_reload_signal();
  return options;
}

bool await_unless_stopped(const std::function<Status()>& check) {
  constexpr Duration between_reports = std::chrono::seconds(10);
  Time next_report = os::now() + between_reports;
  while (wait_for_stop(Duration(10)) == 0) {
    is_reload_due |= take_reload_signal();
    const Status status = check();
    if (status) return true;
    if (os::now() < next_report) continue;
    log::warning("not ready yet", {{"cause", status.error().message}});
    next_report = os::now() + between_reports;
  }
  return false;
}

Status serve_until_stopped(server::Server& server, const std::function<Status()>& tend) {
  while (wait_for_stop(Duration(250)) == 0) {
    is_reload_due |= take_reload_signal();
    server.follow_config(std::exchange(is_reload_due, false));
    BERTH_TRY(tend());
  }
  log::info("stopping", {{"signal", wait_for_stop()}});
  return {};
}

std::string address_of(const server::ListenOptions& listen, std::uint16_t port) {
  return net::to_text({listen.host, port});
}

void announce_ready(const ServingFlags& flags, const spec::Config& config, server::Ports ports) {
  const std::string address = address_of(flags.listen, ports.grpc);
  const std::string url = fmt::format("{}://{}", config.auth.tls ? "https" : "http",
                                      address_of(flags.listen, ports.http));
  if (flags.json) return print_json_line({{"server", address}, {"url", url}});
  print_line(fmt::format("Berth is ready at {} (gRPC) and {}", address, url));
}

void add_server_command(Command& root) {
  Command& command =
      root.add("server", "Run the server on your own Postgres",
               {"berth server --database postgresql://berth@db/berth --config berth.yaml"});
  command.details =
      "Creates or upgrades its tables at start, and stops on SIGTERM. Keep the database's password "
      "off the command line: use the variable, PGPASSWORD or PGPASSFILE.";
  auto& flags = command.keep<ServerFlags>();
  command.option("--database", flags.database, "The URL of a Postgres database")
      .value("URL")
      .environment("BERTH_DATABASE_URL")
      .required();
  command
      .option("--read-database", flags.read_database,
              "The URL of a standby of that database, for lists and reports")
      .value("URL")
      .environment("BERTH_READ_DATABASE_URL");
  add_serving_options(command, flags.serving);
  command
      .option("--advertise", flags.serving.listen.advertise,
              "Where other replicas reach this one, if not at the address that it listens on")
      .value("HOST[:PORT]")
      .environment("BERTH_ADVERTISE");
  command.flag("--allow-unauthenticated", flags.serving.listen.allow_unauthenticated,
               "Listen beyond loopback although anybody could then run jobs");
  command.action([&flags] { return run_server(flags); });
}

}  // namespace berth::cli
