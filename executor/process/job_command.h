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
// what cannot be had without a cluster: an image's entry point, a Secret, a ConfigMap. `files`
// stands in for the folder in which a pod finds its attached files.
[[nodiscard]] Result<os::Command> to_command(const v1::RunLease& lease,
                                             const std::filesystem::path& scratch,
                                             const std::filesystem::path& files);

// For a gang's leases: a variable that holds the DNS name of one of its pods gets this host.
void point_names_at_this_host(std::vector<v1::RunLease>& leases);

// Lines for the run's output that name the containers and volumes that are left out, if any are.
[[nodiscard]] std::string skipped_parts_notice(const v1::RunLease& lease);

// Replaces $(NAME) with a known variable, and $$ with $.
[[nodiscard]] std::string expand_variables(std::string_view text,
                                           const std::map<std::string, std::string>& variables);

// The few of this process's variables that a job gets. The rest may hold the executor's secrets.
[[nodiscard]] std::map<std::string, std::string> inherited_variables();

}  // namespace berth::executor
