#include "kube/permissions.h"

#include <map>

namespace berth::kube {
namespace {

std::string_view connection_remedy(ErrorCode code) {
  switch (code) {
    case ErrorCode::unauthenticated:
    case ErrorCode::permission_denied:
      return "give the user a token or a client certificate that this cluster accepts";
    case ErrorCode::failed_precondition:
      return "check the cluster's certificate-authority and tls-server-name, and that the user's "
             "certificate and key belong together";
    default:
      return "check the cluster's server address, and that the API server is up";
  }
}

std::string describe_resource(const Permission& permission) {
  return fmt::format("{}{}{} {}", permission.resource, permission.group.empty() ? "" : ".",
                     permission.group,
                     permission.name_space.empty() ? "in the whole cluster"
                                                   : "in namespace " + permission.name_space);
}

}  // namespace

Status check_connection(const Client& client) {
  // Every user may read this, but nobody who is anonymous.
  const Result<Object> answer = client.call({.path = "/api", .timeout = std::chrono::seconds(15)});
  if (answer) return {};
  const Access& access = client.access();
  const Error& error = answer.error();
  // A token file or a plugin has failed, and has said what to do.
  if (error.message.starts_with(access.origin)) return fail(error);
  return fail(error.code, "{}: cannot use {}: {}; {}", access.origin, access.server, error.message,
              connection_remedy(error.code));
}

Result<bool> is_allowed(const Client& client, const Permission& permission) {
  const std::size_t slash = permission.resource.find('/');
  const std::string_view part =
      slash == std::string_view::npos ? "" : permission.resource.substr(slash + 1);
  const std::string review =
      fmt::format(R"({{"spec":{{"resourceAttributes":{{"verb":"{}","group":"{}","resource":"{}",)"
                  R"("subresource":"{}","namespace":{}}}}}}})",
                  permission.verb, permission.group, permission.resource.substr(0, slash), part,
                  json_string(permission.name_space));
  BERTH_ASSIGN(const Object answer,
               client.call({.method = "POST",
                            .path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                            .body = review}));
  return answer["status"]["allowed"].text() == "true";
}

Status require_permissions(const Client& client, std::span<const Permission> needed) {
  std::map<std::string, std::vector<std::string_view>> missing;
  for (const Permission& permission : needed) {
    BERTH_ASSIGN(const bool allowed, is_allowed(client, permission));
    if (!allowed) missing[describe_resource(permission)].push_back(permission.verb);
  }
  if (missing.empty()) return {};
  std::string lines;
  for (const auto& [resource, verbs] : missing) {
    lines += fmt::format("\n  {} {}", fmt::join(verbs, ", "), resource);
  }
  return fail(ErrorCode::permission_denied,
              "{} lacks permissions; bind it to a role that grants these (docs/executors.md has "
              "the roles):{}",
              client.access().origin, lines);
}

}  // namespace berth::kube
