#include "kube/access.h"

#include <cstdlib>

#include "model/text.h"
#include "os/files.h"

namespace berth::kube {
namespace {

std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Result<Access> read_in_cluster(const std::filesystem::path& folder) {
  const std::string host = variable_or_empty("KUBERNETES_SERVICE_HOST");
  const std::string port = variable_or_empty("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return fail(ErrorCode::failed_precondition,
                "KUBERNETES_SERVICE_HOST and _PORT are not set, so this is not a pod; pass "
                "--kubeconfig FILE");
  }
  Access access{.token_file = folder / "token", .origin = "the pod's service account"};
  const bool is_ipv6 = host.find(':') != std::string::npos;
  access.server = fmt::format("https://{}:{}", is_ipv6 ? "[" + host + "]" : host, port);
  const Result<std::string> authority = os::read_file(folder / "ca.crt");
  if (!authority) {
    return fail(ErrorCode::failed_precondition,
                "{}; set automountServiceAccountToken on the pod, or pass --kubeconfig FILE",
                authority.error().message);
  }
  access.connection.ca_pem = *authority;
  if (const auto name = os::read_file(folder / "namespace")) {
    access.default_namespace = trimmed(*name);
  }
  return access;
}

Result<Access> find_access(const std::string& kubeconfig, const std::string& context) {
  if (!kubeconfig.empty()) return read_kubeconfig({kubeconfig}, context);

  std::error_code ignored;
  if (const std::string listed = variable_or_empty("KUBECONFIG"); !listed.empty()) {
    std::vector<std::filesystem::path> files;
    for (const std::string& file : split_list(listed, ':')) {
      if (std::filesystem::exists(file, ignored)) files.emplace_back(file);
    }
    if (!files.empty()) return read_kubeconfig(files, context);
    return fail(ErrorCode::not_found, "KUBECONFIG is {}, but there is no such file",
                printable(listed));
  }
  if (context.empty() && !variable_or_empty("KUBERNETES_SERVICE_HOST").empty()) {
    return read_in_cluster();
  }
  const auto usual = std::filesystem::path(variable_or_empty("HOME")) / ".kube/config";
  if (std::filesystem::exists(usual, ignored)) return read_kubeconfig({usual}, context);
  return fail(
      ErrorCode::not_found,
      "no cluster is named: this is not a pod and {} does not exist; pass --kubeconfig FILE",
      usual.string());
}

}  // namespace berth::kube
