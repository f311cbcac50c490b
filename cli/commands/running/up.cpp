#include <unistd.h>

#include "cli/client/cluster_query.h"
#include "cli/client/definitions.h"
#include "cli/commands/commands.h"
#include "cli/commands/running/private_postgres.h"
#include "cli/commands/running/serving.h"
#include "cli/framework/output.h"
#include "cli/framework/signals.h"
#include "executor/executor.h"
#include "os/files.h"
#include "spec/wire/node_file.h"

namespace berth::cli {
namespace {

constexpr const char* own_cluster = "local";
constexpr const char* own_queue = "default";

struct UpFlags {
  ServingFlags serving;
  std::string data;
  std::string nodes;
  bool no_executor = false;
};

struct OwnBackend {
  std::unique_ptr<executor::Backend> backend;
  std::uint64_t nodes = 0;
};

Result<OwnBackend> make_own_backend(const UpFlags& flags) {
  if (flags.no_executor) {
    if (!flags.nodes.empty()) return invalid("--no-executor leaves nobody to simulate --nodes");
    return OwnBackend();
  }
  if (flags.nodes.empty()) {
    const auto state = std::filesystem::absolute(flags.data) / "runs";
    return OwnBackend{executor::make_process_backend({.state_directory = state}), 1};
  }
  BERTH_ASSIGN(auto nodes, spec::read_node_file(flags.nodes));
  const std::size_t count = nodes.size();
  return OwnBackend{executor::make_simulated_backend(std::move(nodes)), count};
}

Result<FolderLock> claim_data_folder(const std::string& folder) {
  if (folder.empty()) return invalid("--data is empty; name a folder");
  BERTH_TRY(make_private_folder(folder));
  // One that was just killed may not have let go yet.
  Result<FolderLock> lock = FolderLock::take(folder, std::chrono::seconds(1));
  if (lock || lock.error().code != ErrorCode::already_exists) return lock;
  return fail(ErrorCode::already_exists,
              "another `berth up` is using {}; stop it, or choose another --data", folder);
}

Result<net::ChannelOptions> own_channel(const server::ServerOptions& options, std::uint16_t port) {
  net::ChannelOptions channel{.address = address_of(options.listen, port)};
  if (const auto& tls = options.config.auth.tls) {
    channel.tls = true;
    BERTH_ASSIGN(channel.certificate_authority, os::read_file(tls->certificate));
  }
  return channel;
}

Status create_own_queue(const Client& client) {
  const Result<v1::QueueStatus> found = find_queue(client, own_queue);
  if (found) return {};
  if (found.error().code != ErrorCode::not_found) return fail(found.error());
  v1::QueueDefinition definition;
  definition.mutable_queue()->set_name(own_queue);
  definition.mutable_queue()->set_priority_factor(1);
  return client.order("berth.v1.Queues/PutQueue", definition);
}

Status check_nodes_known(const Client& client, std::uint64_t expected) {
  BERTH_ASSIGN(const v1::ClusterList list, list_clusters(client));
  std::uint64_t known = 0;
  for (const v1::Cluster& cluster : list.clusters()) {
    if (cluster.name() != own_cluster || cluster.silent()) continue;
    for (const v1::Cluster::Pool& pool : cluster.pools()) known += pool.nodes();
  }
  if (known == expected) return {};
  return fail(ErrorCode::unavailable, "the server knows {} of {}", known,
              count_of(expected, "node"));
}

void suggest_first_command(const UpFlags& flags, const std::string& address) {
  if (flags.serving.json || isatty(STDERR_FILENO) == 0) return;
  note(fmt::format("Ctrl-C stops it. In another terminal, try: berth run{} -- echo hello",
                   address == default_server ? "" : " --server " + address));
}

// The parts stop in the opposite order.
Status run_up(const UpFlags& flags) {
  BERTH_ASSIGN(server::ServerOptions options, prepare_serving(flags.serving));
  BERTH_ASSIGN(OwnBackend own, make_own_backend(flags));
  BERTH_ASSIGN(const FolderLock lock, claim_data_folder(flags.data));
  BERTH_ASSIGN(const auto postgres, PrivatePostgres::start(flags.data));

  options.database_url = postgres->url();
  // Neither of its own backends reads an image.
  if (own.backend) {
    options.config_source.complete = [](spec::Config& config) {
      if (config.submission.default_image.empty()) config.submission.default_image = "busybox";
    };
    options.config_source.complete(options.config);
  }
  options.listen.local_owner_uid = ::geteuid();
  BERTH_ASSIGN(const auto server, server::Server::start(options));
  if (!await_unless_stopped([&] { return server->readiness(); })) return {};
  BERTH_ASSIGN(net::ChannelOptions channel, own_channel(options, server->ports().grpc));
  const Client client(channel);
  BERTH_TRY(create_own_queue(client));

  std::unique_ptr<executor::Executor> executor;
  if (own.backend) {
    channel.address =
        address_of(options.listen, options.listen.executor_port.value_or(server->ports().grpc));
    BERTH_ASSIGN(executor, executor::Executor::start(
                               {.name = own_cluster, .server = channel, .allows_exec = true},
                               std::move(own.backend)));
  }
  if (!executor || await_unless_stopped([&] { return check_nodes_known(client, own.nodes); })) {
    announce_ready(flags.serving, options.config, server->ports());
    suggest_first_command(flags, client.address());
  }

  Status outcome = serve_until_stopped(*server, [&] { return postgres->keep_running(); });
  if (executor) executor->return_runs(std::chrono::seconds(10));
  return outcome;
}

}  // namespace

void add_up_command(Command& root) {
  Command& command =
      root.add("up", "Run all of Berth on this machine, with a Postgres of its own",
               {"berth up --data ./berth-data",
                "berth up --data ./demo-data --nodes examples/nodes.yaml --port 50052"});
  command.details =
      "Jobs run as your own processes, so the server answers only you, and only on loopback. It "
      "has a queue named default. SIGTERM or Ctrl-C stops it, and puts running jobs back in their "
      "queues.";
  auto& flags = command.keep<UpFlags>();
  command.option("--data", flags.data, "The folder that keeps all state; created if missing")
      .value("DIR")
      .required();
  command
      .option("--nodes", flags.nodes, "Run nothing; simulate these nodes, as kubectl prints them")
      .value("FILE");
  command.flag("--no-executor", flags.no_executor, "Start no executor, to connect your own");
  add_serving_options(command, flags.serving);
  command.action([&flags] { return run_up(flags); });
}

}  // namespace berth::cli
