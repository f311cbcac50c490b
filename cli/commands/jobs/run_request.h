#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "armada/submit.pb.h"
#include "cli/framework/command.h"

namespace berth::cli {

// One command as a job, or as a gang of equal jobs.
struct RunSpec {
  std::vector<std::string> command;
  std::string queue = "default";
  std::string job_set = "run";
  std::string image = "busybox";
  std::string pod_namespace;
  std::string priority_class;
  std::uint32_t priority = 0;
  std::optional<std::string> cpu;
  std::optional<std::string> memory;
  std::optional<std::string> gpus;
  std::optional<Duration> time;
  std::vector<std::string> variables;
  std::vector<std::string> pools;
  std::vector<std::string> clusters;
  std::string directory;
  // Where a process executor on this host runs the command, unless `directory` is set.
  std::string local_directory;
  std::uint32_t gang = 1;
  bool requeue = false;
};

void add_run_options(Command& command, RunSpec& run);

// `token` makes the client ids and the gang's id. An error names the flag.
[[nodiscard]] Result<api::JobSubmitRequest> make_run_request(const RunSpec& run,
                                                             const std::string& token);

}  // namespace berth::cli
