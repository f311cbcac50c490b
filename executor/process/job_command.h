#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "berth/v1/executors.pb.h"
#include "model/error.h"
#include "os/subprocess.h"

// A pod's first container as a command on this host.

namespace berth::executor {

// Reads `command`, `args`, `env` and `workingDir` as Kubernetes does. Without `workingDir` it runs
// where `berth run` was typed, if this host has that folder, and else in `scratch`. An error names
// what cannot be had without a cluster: an image's entry point, a Secret, a ConfigMap.
[[nodiscard]] Result<os::Command> to_command(const v1::RunLease& lease,
                                             const std::filesystem::path& scratch);

// A line for the run's output that names the containers that are not run. Empty if there are none.
[[nodiscard]] std::string skipped_containers_notice(const v1::RunLease& lease);

// Replaces $(NAME) with a known variable, and $$ with $.
[[nodiscard]] std::string expand_variables(std::string_view text,
                                           const std::map<std::string, std::string>& variables);

// The few of this process's variables that a job gets. The rest may hold the executor's secrets.
[[nodiscard]] std::map<std::string, std::string> inherited_variables();

}  // namespace berth::executor
