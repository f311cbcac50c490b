#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "armada/submit.pb.h"
#include "cli/client/tie_flags.h"
#include "spec/job_files/site_defaults.h"

namespace berth::cli {

// One command or script as a job, an array, or a gang of equal jobs.
struct RunSpec {
  // With a script, its arguments.
  std::vector<std::string> command;
  std::string script;
  std::string queue = "default";
  std::string job_set = "run";
  std::string image;
  std::string pod_namespace;
  std::string priority_class;
  std::uint32_t priority = 0;
  std::optional<std::string> cpu;
  std::optional<std::string> memory;
  std::optional<std::string> gpus;
  std::optional<std::string> gpu_memory;
  std::optional<std::string> shared_memory;
  std::optional<Duration> time;
  std::string signal;
  std::uint16_t limit_requeues = 0;
  std::vector<std::string> volumes;
  std::vector<std::string> secrets;
  std::vector<std::string> variables;
  std::vector<std::string> pools;
  std::vector<std::string> clusters;
  std::string directory;
  // Where a process executor on this host runs the command, unless `directory` is set.
  std::string local_directory;
  std::optional<std::uint32_t> gang;
  std::string within;
  std::string near;
  std::optional<Duration> near_wait;
  // LEVEL:SIZE.
  std::string segment;
  bool requeue = false;
  TieFlags ties;
};

void add_run_options(Command& command, RunSpec& run);

// `token` makes the client ids and the gang's id. An error names the flag.
[[nodiscard]] Result<api::JobSubmitRequest> make_run_request(const RunSpec& run,
                                                             const std::string& token,
                                                             const spec::SiteDefaults& site = {});

// An error names the flag. The time limit is in seconds, and zero without one.
[[nodiscard]] Result<std::optional<Amount>> read_amount_flag(
    std::string_view flag, std::string_view resource, const std::optional<std::string>& text);
[[nodiscard]] Result<std::uint32_t> read_time_limit(std::optional<Duration> time);

}  // namespace berth::cli
