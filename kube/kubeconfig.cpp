// Reads kubeconfig files. They hold secrets, so no message quotes a value but a name or a path.

#include <algorithm>

#include <openssl/err.h>

#include "kube/access.h"
#include "kube/object.h"
#include "model/text.h"
#include "net/text/encoding.h"
#include "net/transport/pem.h"
#include "os/files.h"
#include "spec/documents/json_text.h"
#include "spec/documents/scalars.h"

namespace berth::kube {
namespace {

// A map in one of the files, and the folder that its relative paths start from.
struct ConfigEntry {
  Value value;
  std::filesystem::path folder;

  [[nodiscard]] std::filesystem::path path_at(std::string_view key) const {
    return value[key].text().empty() ? std::filesystem::path() : folder / value[key].text();
  }
};

class ConfigFiles {
 public:
  Status add(const std::filesystem::path& path) {
    BERTH_ASSIGN(spec::DocumentPtr document, spec::read_document(path));
    const std::vector<Value> roots = document->roots();
    if (!roots.empty()) {
      const Value root = roots.front();
      if (!root.is_map() || (root["kind"].exists() && root["kind"].text() != "Config")) {
        return root.error("this is not a kubeconfig; `kubectl config view --raw` prints one");
      }
      std::error_code ignored;
      roots_.push_back({root, std::filesystem::absolute(path, ignored).parent_path()});
    }
    names_ += (names_.empty() ? "" : ", ") + os::display_name(path);
    documents_.push_back(std::move(document));
    return {};
  }

  [[nodiscard]] const std::string& names() const { return names_; }

  [[nodiscard]] Value current_context() const {
    for (const ConfigEntry& root : roots_) {
      if (!root.value["current-context"].text().empty()) return root.value["current-context"];
    }
    return {};
  }

  // `kind` is context, cluster or user. `mention` is where the name stands, if it is in a file.
  [[nodiscard]] Result<ConfigEntry> find(const std::string& kind, std::string_view name,
                                         Value mention) const {
    std::vector<std::string> known;
    for (const ConfigEntry& root : roots_) {
      for (const Value item : root.value[kind + "s"]) {
        if (item["name"].text() != name) {
          known.push_back(spec::quote(item["name"].text()));
        } else if (item[kind].is_map() || (kind == "user" && item[kind].is_null())) {
          return ConfigEntry{item[kind], root.folder};
        } else {
          return item.error("needs a map under the key {}", kind);
        }
      }
    }
    const std::string problem =
        fmt::format("there is no {} named {}; {}", kind, spec::quote(name),
                    known.empty() ? fmt::format("add it under {}s", kind)
                                  : fmt::format("there is {}", fmt::join(known, ", ")));
    return invalid("{}", mention.exists() ? mention.describe(problem) : names_ + ": " + problem);
  }

 private:
  std::vector<spec::DocumentPtr> documents_;
  std::vector<ConfigEntry> roots_;
  std::string names_;
};

Result<bool> read_config_switch(Value value) {
  return value.is_null() ? false : spec::located(value, spec::parse_bool(value.text()));
}

bool holds_pem(const std::string& text, bool key) {
  const bool found = key ? net::private_key_in(text) != nullptr
                         : net::next_certificate(net::pem_source(text)) != nullptr;
  ERR_clear_error();
  return found;
}

// From KEY-data, or else from the file that KEY names. Empty if neither is given.
Result<std::string> read_pem(const ConfigEntry& entry, const std::string& key) {
  Value place = entry.value[key + "-data"];
  std::string pem = text_of(place);
  if (!pem.empty()) {
    std::erase_if(pem, [](char c) { return trimmed({&c, 1}).empty(); });
    pem = net::from_base64(pem).value_or("");
    if (pem.empty()) {
      return place.error("is not base64; `kubectl config view --raw` prints the real data");
    }
  } else if (place = entry.value[key]; !place.text().empty()) {
    BERTH_ASSIGN(pem, spec::located(place, os::read_file(entry.path_at(key), 16 << 20)));
  } else {
    return pem;
  }
  const bool is_key = key == "client-key";
  if (holds_pem(pem, is_key)) return pem;
  return place.error("holds no {} in PEM form", is_key ? "unencrypted private key" : "certificate");
}

Status read_cluster_entry(const ConfigEntry& entry, Access& access) {
  const Value cluster = entry.value;
  access.server = without_final_slashes(trimmed(cluster["server"].text()));
  if (access.server.empty()) return cluster.error("needs a server, such as https://10.0.0.1:6443");
  if (access.server.find("://") == std::string::npos) access.server.insert(0, "https://");
  if (!access.server.starts_with("https://") && !access.server.starts_with("http://")) {
    return cluster["server"].error("must start with https://");
  }
  net::HttpClientOptions& connection = access.connection;
  BERTH_ASSIGN(connection.ca_pem, read_pem(entry, "certificate-authority"));
  const Value skip = cluster["insecure-skip-tls-verify"];
  BERTH_ASSIGN(connection.skip_verification, read_config_switch(skip));
  if (connection.skip_verification && !connection.ca_pem.empty()) {
    return skip.error("contradicts the certificate authority; remove one of them");
  }
  connection.server_name = text_of(cluster["tls-server-name"]);
  if (!cluster["proxy-url"].text().empty()) connection.proxy = text_of(cluster["proxy-url"]);
  return {};
}

Result<ExecPlugin> read_plugin_entry(const ConfigEntry& user, Value cluster) {
  const Value exec = user.value["exec"];
  ExecPlugin plugin{.api_version = text_of(exec["apiVersion"]),
                    .install_hint = text_of(exec["installHint"])};
  const std::string command = text_of(exec["command"]);
  if (command.empty()) return exec.error("needs a command");
  if (!plugin.api_version.starts_with("client.authentication.k8s.io/")) {
    return exec.error("needs an apiVersion, such as client.authentication.k8s.io/v1");
  }
  if (exec["interactiveMode"].text() == "Always") {
    return exec["interactiveMode"].error("the plugin would get no terminal; use Never");
  }
  const bool is_path = command.find('/') != std::string::npos;
  plugin.arguments.push_back(is_path ? (user.folder / command).string() : command);
  for (const Value argument : exec["args"]) plugin.arguments.push_back(text_of(argument));
  for (const Value variable : exec["env"]) {
    plugin.environment[text_of(variable["name"])] = text_of(variable["value"]);
  }
  BERTH_ASSIGN(plugin.wants_cluster_info, read_config_switch(exec["provideClusterInfo"]));
  for (const Value extension : cluster["extensions"]) {
    if (extension["name"].text() != "client.authentication.k8s.io/exec") continue;
    plugin.cluster_config = spec::to_json_text(extension["extension"]);
  }
  return plugin;
}

Status read_user_entry(const ConfigEntry& entry, Value cluster, Access& access) {
  const Value user = entry.value;
  for (const char* key : {"auth-provider", "username"}) {
    if (user[key].is_null()) continue;
    return user[key].error("is not supported; use a token, a client certificate or an exec plugin");
  }
  for (const char* key : {"as-uid", "as-user-extra"}) {
    if (!user[key].is_null()) return user[key].error("is not supported; keep to as and as-groups");
  }
  net::HttpClientOptions& connection = access.connection;
  BERTH_ASSIGN(connection.certificate_pem, read_pem(entry, "client-certificate"));
  BERTH_ASSIGN(connection.key_pem, read_pem(entry, "client-key"));
  if (connection.certificate_pem.empty() != connection.key_pem.empty()) {
    return user.error("needs both client-certificate and client-key, or neither");
  }
  access.token = trimmed(user["token"].text());
  access.token_file = entry.path_at("tokenFile");
  if (!user["exec"].is_null() && access.token.empty()) {
    BERTH_ASSIGN(access.plugin, read_plugin_entry(entry, cluster));
  }
  access.act_as.user = text_of(user["as"]);
  for (const Value group : user["as-groups"]) access.act_as.groups.push_back(text_of(group));

  const bool has_secret = !access.token.empty() || !access.token_file.empty() || access.plugin;
  if (has_secret && access.server.starts_with("http://")) {
    return cluster["server"].error("would get the user's token in the clear; use https://");
  }
  return {};
}

}  // namespace

Result<Access> read_kubeconfig(const std::vector<std::filesystem::path>& files,
                               const std::string& context) {
  ConfigFiles config;
  for (const std::filesystem::path& file : files) BERTH_TRY(config.add(file));

  const Value mention = context.empty() ? config.current_context() : Value();
  const std::string name = context.empty() ? text_of(mention) : context;
  if (name.empty()) {
    return invalid("{}: current-context is not set; set it, or pass --context NAME",
                   config.names());
  }
  BERTH_ASSIGN(const ConfigEntry chosen, config.find("context", name, mention));
  const Value cluster_name = chosen.value["cluster"];
  const Value user_name = chosen.value["user"];
  if (cluster_name.text().empty()) return chosen.value.error("needs a cluster");

  Access access{.origin = fmt::format("{} (context {})", config.names(), printable(name))};
  BERTH_ASSIGN(const ConfigEntry cluster,
               config.find("cluster", cluster_name.text(), cluster_name));
  BERTH_TRY(read_cluster_entry(cluster, access));
  if (!user_name.text().empty()) {
    BERTH_ASSIGN(const ConfigEntry user, config.find("user", user_name.text(), user_name));
    BERTH_TRY(read_user_entry(user, cluster.value, access));
  }
  if (const Value name_space = chosen.value["namespace"]; !name_space.text().empty()) {
    access.default_namespace = text_of(name_space);
  }
  return access;
}

}  // namespace berth::kube
