#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/time.h"

// Who may call the server, and how they prove it. docs/security.md gives each key.

namespace berth::spec {

class Section;

enum class Permission : std::uint8_t {
  submit_any_jobs,
  cancel_any_jobs,
  preempt_any_jobs,
  reprioritize_any_jobs,
  watch_all_events,
  create_queue,
  delete_queue,
  cordon_queue,
  cordon_nodes,
  execute_jobs,
  update_executor_settings,
  create_retry_policy,
  update_retry_policy,
  delete_retry_policy,
  exec_any_jobs,
};

[[nodiscard]] std::string_view name_of(Permission permission);

struct BasicUser {
  // The password itself or, if `hashed`, its crypt(3) hash.
  std::string password;
  bool hashed = false;
  std::vector<std::string> groups;
};

struct OpenIdConfig {
  // The issuer. Its keys are found by discovery.
  std::string provider_url;
  // The audience that tokens must name. Empty only if `skipClientIDCheck` says so.
  std::string client_id;
  std::string username_claim = "sub";
  std::string groups_claim;
  // PEM text. Empty trusts the system's authorities.
  std::string certificate_authority;
};

// A cluster that is asked whether its service accounts' tokens are good.
struct ReviewingCluster {
  std::string url;
  // A token goes to the one cluster that has its issuer and, if any are listed, its key id.
  std::string issuer;
  std::vector<std::string> key_ids;
  // Empty takes tokens meant for the cluster's own API server.
  std::vector<std::string> audiences;
  // PEM text. Empty trusts the system's authorities.
  std::string certificate_authority;
  // The server's own credential there. Without one, a token is used for its own review.
  std::filesystem::path token_file;
  // The executors that the cluster's accounts may speak for.
  std::vector<std::string> executors;
};

struct KubernetesAuthConfig {
  std::vector<ReviewingCluster> clusters;
  // Armada's way to name clusters: this text followed by a key id is a file that holds a URL.
  std::string kid_mapping_prefix;
  // How long a refused token is refused without asking again.
  Duration invalid_token_expiry = std::chrono::seconds(10);

  [[nodiscard]] bool enabled() const { return !clusters.empty() || !kid_mapping_prefix.empty(); }
};

struct TlsFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
};

using PermissionMapping = std::map<Permission, std::vector<std::string>>;

// The keys `auth`, `grpc.tls`, `corsAllowedOrigins` and `allowedHosts`.
struct AuthConfig {
  bool anonymous = false;
  std::map<std::string, BasicUser, std::less<>> basic_users;
  std::optional<OpenIdConfig> open_id;
  KubernetesAuthConfig kubernetes;

  PermissionMapping by_group;
  PermissionMapping by_scope;
  PermissionMapping by_claim;
  // The executors that a user may speak for, where that is not just the one of the user's own
  // name. "*" stands for any.
  std::map<std::string, std::vector<std::string>, std::less<>> executor_names;
  bool logs_and_specs_need_watch = true;
  // Hides a queue's jobs altogether from those who may not watch it.
  bool jobs_need_watch = false;
  // Empty writes audit records to the server's log.
  std::filesystem::path audit_log;

  // For gRPC and HTTP alike.
  std::optional<TlsFiles> tls;
  std::vector<std::string> allowed_origins;
  std::vector<std::string> allowed_hosts;

  [[nodiscard]] bool checks_credentials() const {
    return !basic_users.empty() || open_id.has_value() || kubernetes.enabled();
  }
};

// `root` is the top of the file. Secrets are read here, from the files and variables it names.
void read_auth_config(const Section& root, AuthConfig& auth);

}  // namespace berth::spec
