#include "spec/configuration/auth_config.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "model/text.h"
#include "os/files.h"
#include "spec/documents/section.h"

namespace berth::spec {
namespace {

// In the order of the enumeration.
constexpr std::array<std::string_view, 15> permission_names{"submit_any_jobs",
                                                            "cancel_any_jobs",
                                                            "preempt_any_jobs",
                                                            "reprioritize_any_jobs",
                                                            "watch_all_events",
                                                            "create_queue",
                                                            "delete_queue",
                                                            "cordon_queue",
                                                            "cordon_nodes",
                                                            "execute_jobs",
                                                            "update_executor_settings",
                                                            "create_retry_policy",
                                                            "update_retry_policy",
                                                            "delete_retry_policy",
                                                            "exec_any_jobs"};
static_assert(permission_names.size() == 1 + static_cast<int>(Permission::exec_any_jobs));

// Sets `content` from the file that the key names.
bool read_named_file(const Section& section, std::string_view key, std::string& content) {
  std::string path;
  if (!section.read(key, path)) return false;
  auto text = os::read_file(path).and_then(
      [&](std::string bytes) { return decode_text(std::move(bytes), path); });
  if (text) {
    content = std::move(*text);
  } else {
    section.refuse(key, text.error().message);
  }
  return true;
}

void read_authority(const Section& section, std::string& pem) {
  if (read_named_file(section, "certificateAuthorityFile", pem) && !pem.empty() &&
      pem.find("-----BEGIN CERTIFICATE-----") == std::string::npos) {
    section.refuse("certificateAuthorityFile", "the file holds no PEM certificate");
  }
}

std::string read_password(const Section& user) {
  std::string password;
  int sources = user.read("password", password) ? 1 : 0;
  if (read_named_file(user, "passwordFile", password)) {
    ++sources;
    password.erase(password.find_last_not_of("\r\n") + 1);
  }
  if (std::string variable; user.read("passwordEnv", variable)) {
    ++sources;
    const char* const value = std::getenv(variable.c_str());
    if (value == nullptr) {
      user.refuse("passwordEnv", fmt::format("the variable {} is not set", printable(variable)));
    }
    password = value == nullptr ? "" : value;
  }
  if (sources != 1) {
    user.refuse("password", "give exactly one of password, passwordFile and passwordEnv");
  } else if (password.empty()) {
    user.refuse("password", "the password is empty");
  }
  return password;
}

BasicUser read_basic_user(const Section& section) {
  BasicUser user{.password = read_password(section)};
  const auto starts_with_any = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto p) { return user.password.starts_with(p); });
  };
  user.hashed = starts_with_any({"$2a$", "$2b$", "$2y$", "$y$", "$7$", "$6$", "$5$"});
  // Taken for a password, such a hash would itself let its reader in.
  if (starts_with_any({"$1$", "$apr1$", "$argon2", "$pbkdf2", "$scrypt$", "{SHA}", "{SSHA}"})) {
    section.refuse("password",
                   "this kind of hash is not supported; make one with `berth hash-password`");
  }
  section.read("groups", user.groups);
  return user;
}

void read_basic_users(const Section& users, AuthConfig& auth) {
  for (const std::string& name : users.keys()) {
    if (name.empty() || name.find(':') != std::string::npos || name == "anonymous") {
      users.refuse(name, "a user's name must not be empty, hold a colon or be \"anonymous\"");
    }
    auth.basic_users[name] = read_basic_user(users.section(name));
  }
}

std::optional<OpenIdConfig> read_open_id(const Section& section) {
  OpenIdConfig config;
  bool any_audience = false;
  section.read("providerUrl", config.provider_url);
  section.read("clientId", config.client_id);
  section.read("skipClientIDCheck", any_audience);
  section.read("usernameClaim", config.username_claim);
  section.read("groupsClaim", config.groups_claim);
  read_authority(section, config.certificate_authority);
  if (config.provider_url.empty() && config.client_id.empty()) return std::nullopt;

  if (!config.provider_url.starts_with("https://") && !config.provider_url.starts_with("http://")) {
    section.refuse("providerUrl", "give the issuer's URL, starting with https://");
  }
  if (any_audience) {
    config.client_id.clear();
  } else if (config.client_id.empty()) {
    section.refuse("clientId", "give the audience that tokens must name, or set skipClientIDCheck");
  }
  return config;
}

ReviewingCluster read_reviewing_cluster(const Section& section) {
  ReviewingCluster cluster;
  for (const auto* key : {"url", "issuer"}) section.require(key);
  if (section.read("url", cluster.url) && !cluster.url.starts_with("https://")) {
    section.refuse("url", "tokens are sent there, so it must start with https://");
  }
  section.read("issuer", cluster.issuer);
  section.read("keyIds", cluster.key_ids);
  section.read("audiences", cluster.audiences);
  section.read("executors", cluster.executors);
  read_authority(section, cluster.certificate_authority);
  if (std::string path; section.read("tokenFile", path)) cluster.token_file = path;
  if (!cluster.audiences.empty() && cluster.token_file.empty()) {
    section.refuse("audiences",
                   "a token for another audience cannot ask for its own review; "
                   "give tokenFile too");
  }
  return cluster;
}

bool could_share_tokens(const ReviewingCluster& a, const ReviewingCluster& b) {
  return a.issuer == b.issuer &&
         (a.key_ids.empty() || b.key_ids.empty() ||
          std::ranges::find_first_of(a.key_ids, b.key_ids) != a.key_ids.end());
}

void read_kubernetes_auth(const Section& section, KubernetesAuthConfig& config) {
  section.read("kidMappingFileLocation", config.kid_mapping_prefix);
  // Armada takes a bare number of nanoseconds.
  const std::string_view expiry = section.value()["invalidTokenExpiry"].text();
  if (expiry.find_first_not_of("0123456789") != std::string_view::npos) {
    section.read("invalidTokenExpiry", config.invalid_token_expiry);
  } else if (std::int64_t nanoseconds = 0; section.read("invalidTokenExpiry", nanoseconds)) {
    config.invalid_token_expiry = Duration(nanoseconds / 1'000'000);
  }
  for (const Section& entry : section.list("clusters")) {
    ReviewingCluster cluster = read_reviewing_cluster(entry);
    if (std::ranges::any_of(config.clusters, [&](const auto& other) {
          return could_share_tokens(cluster, other);
        })) {
      entry.refuse("issuer", "another cluster has this issuer; tell them apart with keyIds");
    }
    config.clusters.push_back(std::move(cluster));
  }
}

PermissionMapping read_permission_mapping(const Section& section) {
  PermissionMapping mapping;
  for (std::size_t i = 0; i < permission_names.size(); ++i) {
    std::vector<std::string> holders;
    if (section.read(permission_names[i], holders)) {
      mapping[static_cast<Permission>(i)] = std::move(holders);
    }
  }
  return mapping;
}

void read_tls_files(const Section& section, std::optional<TlsFiles>& tls) {
  bool enabled = false;
  std::string certificate;
  std::string key;
  const bool decided = section.read("enabled", enabled);
  section.read("certPath", certificate);
  section.read("keyPath", key);
  if (!decided && !(certificate.empty() && key.empty())) {
    section.refuse("enabled", "a certificate is given; say whether to use it, with true or false");
  }
  if (!enabled) return;
  for (const auto* needed : {"certPath", "keyPath"}) section.require(needed);
  tls = TlsFiles{certificate, key};
}

void read_allowed_origins(const Section& root, std::vector<std::string>& origins) {
  root.read("corsAllowedOrigins", origins);
  for (std::string& origin : origins) {
    if (origin.ends_with('/')) origin.pop_back();
    if (origin.find("://") == std::string::npos || origin.find('*') != std::string::npos) {
      root.refuse("corsAllowedOrigins", "name each origin in full, such as https://example.org");
    }
  }
}

}  // namespace

std::string_view name_of(Permission permission) {
  return permission_names.at(static_cast<std::size_t>(permission));
}

void read_auth_config(const Section& root, AuthConfig& auth) {
  const Section section = root.section("auth");
  section.read("anonymousAuth", auth.anonymous);
  read_basic_users(section.section("basicAuth").section("users"), auth);
  auth.open_id = read_open_id(section.section("openIdAuth"));
  read_kubernetes_auth(section.section("kubernetesAuth"), auth.kubernetes);
  section.ignore("kerberos", "Berth has no Kerberos; use openIdAuth");

  auth.by_group = read_permission_mapping(section.section("permissionGroupMapping"));
  auth.by_scope = read_permission_mapping(section.section("permissionScopeMapping"));
  auth.by_claim = read_permission_mapping(section.section("permissionClaimMapping"));
  section.read("executorNames", auth.executor_names);
  section.read("logsAndSpecsNeedWatch", auth.logs_and_specs_need_watch);
  section.read("jobsNeedWatch", auth.jobs_need_watch);
  if (auth.jobs_need_watch && !auth.logs_and_specs_need_watch) {
    section.refuse("jobsNeedWatch",
                   "contradicts logsAndSpecsNeedWatch: false; remove one of the two");
  }
  if (std::string path; section.read("auditLog", path)) auth.audit_log = path;

  // With no way in configured, everybody has every right, which such a file cannot have meant.
  const bool restricts = section.has("anonymousAuth") || !auth.by_group.empty() ||
                         !auth.by_scope.empty() || !auth.by_claim.empty() ||
                         !auth.executor_names.empty() || auth.jobs_need_watch ||
                         section.has("basicAuth") || section.has("openIdAuth") ||
                         section.has("kubernetesAuth") || section.has("kerberos");
  if (restricts && !auth.anonymous && !auth.checks_credentials()) {
    root.refuse("auth",
                "nobody could sign in; give basicAuth.users, openIdAuth or kubernetesAuth, or set "
                "anonymousAuth to true");
  }

  read_tls_files(root.section("grpc").section("tls"), auth.tls);
  read_allowed_origins(root, auth.allowed_origins);
  root.read("allowedHosts", auth.allowed_hosts);
}

}  // namespace berth::spec
