#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/error.h"
#include "net/http/client.h"

// Where a cluster is, and how to prove who we are.

namespace berth::kube {

// A program that prints credentials, as cloud providers use.
struct ExecPlugin {
  std::string api_version;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;
  std::string install_hint;
  bool wants_cluster_info = false;
  // JSON: the cluster's extension client.authentication.k8s.io/exec, if it has one.
  std::string cluster_config;
};

struct Impersonation {
  // Empty impersonates nobody.
  std::string user;
  std::vector<std::string> groups;
};

struct Access {
  // Such as https://10.0.0.1:6443, without a final slash.
  std::string server;
  net::HttpClientOptions connection;

  std::string token;
  // Read again from time to time, since Kubernetes rotates it. It overrides `token`.
  std::filesystem::path token_file;
  std::optional<ExecPlugin> plugin;
  Impersonation act_as;

  // The context's or the pod's own, else "default".
  std::string default_namespace = "default";
  // For messages: where all this came from.
  std::string origin;
};

// Merges the files as kubectl does: the first to give a name wins. An empty `context` takes the
// current one. An error names file, line and field.
[[nodiscard]] Result<Access> read_kubeconfig(const std::vector<std::filesystem::path>& files,
                                             const std::string& context = {});

constexpr const char* service_account_folder = "/var/run/secrets/kubernetes.io/serviceaccount";

// The service account of the pod that we run in.
[[nodiscard]] Result<Access> read_in_cluster(
    const std::filesystem::path& folder = service_account_folder);

// `kubeconfig` if it is not empty, else $KUBECONFIG, else the pod's service account, else
// ~/.kube/config.
[[nodiscard]] Result<Access> find_access(const std::string& kubeconfig,
                                         const std::string& context = {});

}  // namespace berth::kube
