#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "executor/backend.h"
#include "executor/categories.h"
#include "model/resources.h"
#include "model/time.h"
#include "net/rpc/channel.h"

namespace berth::executor {

struct ExecutorOptions {
  // The cluster's name.
  std::string name;
  // For nodes that name no pool.
  std::string pool;
  ResourceList minimum_job_size;
  // `address` may be a comma-separated list of servers, which are tried in turn.
  net::ChannelOptions server;
  // How often a run's peak and mean use are reported.
  Duration usage_interval = std::chrono::seconds(60);
  Categories categories;
  // For `berth exec` and `berth port-forward`.
  bool allows_exec = false;
};

// An executor at work on its own threads. It keeps trying to reach a server for as long as it
// lives. Destroying it sends what reports it can within a moment, and leaves the runs running.
class Executor {
 public:
  // Opens the backend, and fails if that does. It does not wait for a server.
  [[nodiscard]] static Result<std::unique_ptr<Executor>> start(ExecutorOptions options,
                                                               std::unique_ptr<Backend> backend);
  virtual ~Executor() = default;

  // Ends every run, and waits up to `patience` for the server to hear of it. Their jobs go back
  // to their queues at no cost. For when the executor's host goes away with it.
  virtual void return_runs(Duration patience) = 0;

  // Neither of these blocks.
  [[nodiscard]] virtual bool is_stuck() const = 0;
  [[nodiscard]] virtual bool is_connected() const = 0;
};

// Runs each job's command on this host, which it reports as one node.
struct ProcessOptions {
  // Holds each run's output and outcome until the server has them. Created if missing.
  std::filesystem::path state_directory;
  // Empty takes the host's name.
  std::string node_name;
  // Replace or add to what is measured of the host: CPUs, memory, storage and GPUs.
  std::map<std::string, Amount> resources;
};

[[nodiscard]] std::unique_ptr<Backend> make_process_backend(ProcessOptions options);
// This host's name in lower case, or "localhost" if that is no valid name for a node.
[[nodiscard]] std::string host_name();

// Plays these nodes, and runs nothing.
[[nodiscard]] std::unique_ptr<Backend> make_simulated_backend(
    std::vector<executorapi::NodeInfo> nodes);

// The process backend starts this program again, once per run, with `supervisor_command` as its
// first argument. `main` must then return `supervise(argc, argv)` before it does anything else.
constexpr std::string_view supervisor_command = "__supervise";
[[nodiscard]] int supervise(int argc, char** argv);

}  // namespace berth::executor
