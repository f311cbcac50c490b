#include "executor/executor.h"

#include <cstdlib>

#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands/commands.h"
#include "cli/commands/running/executor_kube.h"
#include "cli/framework/log_options.h"
#include "cli/framework/signals.h"
#include "executor/health.h"
#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/wire/node_file.h"

namespace berth::cli {
namespace {

// Longer than the default grace period of a run.
constexpr Duration returning_runs_patience = std::chrono::seconds(35);

struct ExecutorFlags {
  ClientOptions client;
  LogOptions log;
  std::string backend;
  executor::ExecutorOptions options;
  bool stop_runs_on_exit = false;
  std::optional<net::Endpoint> health_address;
  std::string nodes;
  executor::ProcessOptions process;
  const KubeFlags* kube = nullptr;
};

// Reads "cpu=4,memory=8Gi".
Status read_resource_amounts(const std::string& list, std::map<std::string, Amount>& amounts) {
  if (split_list(list).empty()) return invalid("it names no resource; write it as cpu=4");
  for (const std::string& part : split_list(list)) {
    BERTH_ASSIGN(const auto assignment, split_assignment(part));
    const auto& [name, text] = assignment;
    const bool is_standard = name == resource::cpu || name == resource::memory ||
                             name == resource::storage || name == resource::pods ||
                             name.starts_with("hugepages-");
    if (!spec::is_qualified_name(name) || !(is_standard || name.find('/') != std::string::npos)) {
      return invalid("{} is not a resource, such as cpu, memory or nvidia.com/gpu",
                     spec::quote(name));
    }
    BERTH_ASSIGN(amounts[name], spec::parse_typed_amount(name, text));
  }
  return {};
}

Option::Reader executor_name_reader(std::string& name) {
  return [&name](const std::string& text) -> Status {
    if (text.empty() || !spec::is_label_value(text)) {
      return invalid("{} is not a name of at most 63 letters, digits, dashes, underscores and dots",
                     spec::quote(text));
    }
    name = text;
    return {};
  };
}

Status refuse_other_backends_flags(const ExecutorFlags& flags) {
  if (flags.backend != "simulated" && !flags.nodes.empty()) {
    return invalid("--nodes is only for --backend simulated");
  }
  const executor::ProcessOptions& process = flags.process;
  if (flags.backend != "process" && (!process.state_directory.empty() ||
                                     !process.node_name.empty() || !process.resources.empty())) {
    return invalid("--data, --node-name and --resources are only for --backend process");
  }
  const bool is_local = flags.backend == "process" || flags.backend == "simulated";
  return is_local ? refuse_kube_flags(*flags.kube) : Status();
}

Result<std::filesystem::path> default_state_directory(const std::string& name) {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && *state != '\0') {
    return std::filesystem::path(state) / "berth/executors" / name;
  }
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home == '\0') return invalid("HOME is not set; pass --data DIR");
  return std::filesystem::path(home) / ".local/state/berth/executors" / name;
}

Result<NamedBackend> make_local_backend(const ExecutorFlags& flags) {
  const std::string& given = flags.options.name;
  if (flags.backend == "simulated") {
    if (flags.nodes.empty()) {
      return invalid(
          "--backend simulated needs --nodes FILE, as `kubectl get nodes -o json` prints");
    }
    BERTH_ASSIGN(auto nodes, spec::read_node_file(flags.nodes));
    return NamedBackend{given.empty() ? "simulated" : given,
                        executor::make_simulated_backend(std::move(nodes))};
  }
  const std::string name = given.empty() ? executor::host_name() : given;
  executor::ProcessOptions options = flags.process;
  if (options.state_directory.empty()) {
    BERTH_ASSIGN(options.state_directory, default_state_directory(name));
  }
  return NamedBackend{name, executor::make_process_backend(std::move(options))};
}

Result<std::vector<NamedBackend>> make_backends(const ExecutorFlags& flags) {
  BERTH_TRY(refuse_other_backends_flags(flags));
  if (flags.backend == "kubernetes" || flags.backend == "appwrapper") {
    return make_kube_backends(*flags.kube, flags.backend, flags.options.name,
                              flags.options.usage_interval);
  }
  std::vector<NamedBackend> backends;
  BERTH_ASSIGN(backends.emplace_back(), make_local_backend(flags));
  return backends;
}

Status run_executors(const ExecutorFlags& flags) {
  log::configure(flags.log.level, flags.log.format);
  if (flags.options.usage_interval < std::chrono::seconds(1)) {
    return invalid("--usage-interval must be at least 1s");
  }
  executor::ExecutorOptions options = flags.options;
  BERTH_ASSIGN(options.server, channel_options(flags.client));
  BERTH_ASSIGN(std::vector<NamedBackend> backends, make_backends(flags));

  catch_stop_signals();
  std::vector<std::unique_ptr<executor::Executor>> executors;
  executor::HealthServer health(backends.size());
  if (flags.health_address) BERTH_TRY(health.listen(*flags.health_address));
  for (NamedBackend& cluster : backends) {
    options.name = cluster.name;
    BERTH_ASSIGN(executors.emplace_back(),
                 executor::Executor::start(options, std::move(cluster.backend)));
    health.add(*executors.back());
  }
  const int signal = wait_for_stop();
  // Simulated runs exist only in this process.
  const bool returns_runs = flags.stop_runs_on_exit || flags.backend == "simulated";
  log::info(returns_runs ? "stopping; running jobs go back to their queues"
                         : "stopping; running jobs go on, and the next start takes them over",
            {{"signal", signal}});
  if (returns_runs) {
    for (const auto& one : executors) one->return_runs(returning_runs_patience);
  }
  return {};
}

void add_cluster_options(Command& command, ExecutorFlags& flags) {
  executor::ExecutorOptions& options = flags.options;
  command.option("--backend", flags.backend, "What runs the jobs")
      .one_of({"kubernetes", "appwrapper", "process", "simulated"})
      .required();
  command
      .custom("--name", "The cluster's name, which no other executor may have",
              executor_name_reader(options.name))
      .value("NAME");
  command
      .custom("--pool", "The pool of nodes that have no label armadaproject.io/pool",
              executor_name_reader(options.pool))
      .value("NAME")
      .by_default("default");
  command
      .custom("--minimum-job-size", "Take only jobs that ask for at least this, such as cpu=4",
              [&options](const std::string& list) -> Status {
                std::map<std::string, Amount> amounts;
                BERTH_TRY(read_resource_amounts(list, amounts));
                for (const auto& [name, least] : amounts) options.minimum_job_size.set(name, least);
                return {};
              })
      .value("LIST")
      .repeats();
  command.option("--usage-interval", options.usage_interval, "How often a run's use is reported")
      .value("TIME")
      .by_default(format_duration(options.usage_interval));
  command
      .custom("--error-categories", "Rules that sort failures, as Armada's errorCategories",
              [&options](const std::string& file) -> Status {
                BERTH_ASSIGN(options.categories, executor::Categories::read(file));
                return {};
              })
      .value("FILE");
  command
      .custom("--health-address", "Where to answer /healthz and /readyz, such as 0.0.0.0:8081",
              [&flags](const std::string& text) -> Status {
                flags.health_address = net::parse_endpoint(text);
                if (flags.health_address) return {};
                return invalid("{} is not a numeric address with a port, such as 0.0.0.0:8081",
                               spec::quote(text));
              })
      .value("IP:PORT");
  command.flag("--allow-exec", options.allows_exec,
               "Serve `berth exec` and `berth port-forward` for those whom the server allows");
  command.flag("--stop-runs-on-exit", flags.stop_runs_on_exit,
               "On SIGTERM, end all runs and put their jobs back in their queues");
}

void add_local_backend_options(Command& command, ExecutorFlags& flags) {
  executor::ProcessOptions& process = flags.process;
  command.option("--nodes", flags.nodes, "simulated: the nodes to play, as kubectl prints them")
      .value("FILE");
  command
      .custom("--data", "process: the folder that keeps each run's output and outcome",
              [&process](const std::string& folder) -> Status {
                if (folder.empty()) return invalid("it is empty; name a folder");
                process.state_directory = folder;
                return {};
              })
      .value("DIR")
      .by_default("~/.local/state/berth/executors/NAME");
  command
      .custom("--node-name", "process: this host's name as a node",
              executor_name_reader(process.node_name))
      .value("NAME");
  command
      .custom("--resources", "process: what to offer, such as cpu=8,memory=32Gi",
              [&process](const std::string& list) {
                return read_resource_amounts(list, process.resources);
              })
      .value("LIST")
      .by_default("all that the host has")
      .repeats();
}

}  // namespace

void add_executor_command(Command& root) {
  Command& command =
      root.add("executor", "Run a server's jobs on one cluster, or on this host",
               {"berth executor --backend kubernetes --name east --server berth.example.com:50051",
                "berth executor --backend process --resources cpu=8,memory=32Gi",
                "berth executor --backend simulated --nodes examples/nodes.yaml"});
  command.details =
      "The executor dials the server, and keeps trying while it is away. Jobs go on running "
      "through a restart of either. With --backend process, whoever may submit to the server can "
      "run commands as you on this host.";
  auto& flags = command.keep<ExecutorFlags>();
  add_cluster_options(command, flags);
  add_local_backend_options(command, flags);
  flags.kube = &add_kube_flags(command);
  add_connection_options(command, flags.client);
  add_log_options(command, flags.log);
  command.action([&flags] { return run_executors(flags); });
}

}  // namespace berth::cli
