#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/framework/command.h"
#include "executor/backend.h"

// The part of `berth executor` that concerns the backends kubernetes and appwrapper.

namespace berth::cli {

struct KubeFlags;

// Adds --kubeconfig and the other flags of these two backends. `command` keeps the result.
[[nodiscard]] const KubeFlags& add_kube_flags(Command& command);

// An error if one of those flags was given, for the backends that would ignore it.
[[nodiscard]] Status refuse_kube_flags(const KubeFlags& flags);

struct NamedBackend {
  std::string name;
  std::unique_ptr<executor::Backend> backend;
};

// One for each cluster, each to get an Executor of its own. `backend` is "kubernetes" or
// "appwrapper". `name` is the value of --name, or empty.
[[nodiscard]] Result<std::vector<NamedBackend>> make_kube_backends(const KubeFlags& flags,
                                                                   const std::string& backend,
                                                                   const std::string& name,
                                                                   Duration usage_interval);

}  // namespace berth::cli
