#include "cli/client/contexts.h"

#include <cstdlib>

#include <fmt/ranges.h>

#include "spec/documents/scalars.h"
#include "spec/documents/section.h"

namespace berth::cli {
namespace {

using spec::Section;

std::filesystem::path folder_in_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string text_at(const Section& section, std::string_view key) {
  std::string text;
  section.read(key, text);
  return text;
}

Credentials read_open_id(const Section& section, OpenIdCredentials::Grant grant) {
  OpenIdCredentials credentials{.grant = grant,
                                .client = {.provider_url = text_at(section, "providerUrl"),
                                           .client_id = text_at(section, "clientId"),
                                           .client_secret = text_at(section, "clientSecret")},
                                .user = text_at(section, "username"),
                                .password = text_at(section, "password")};
  section.read("scopes", credentials.client.scopes);
  return credentials;
}

Credentials read_token_program(const Section& section) {
  TokenProgram program;
  section.read("args", program.arguments);
  program.arguments.insert(program.arguments.begin(), text_at(section, "cmd"));
  for (const Section& variable : section.list("env")) {
    program.environment[text_at(variable, "name")] = text_at(variable, "value");
  }
  section.read("interactive", program.interactive);
  return program;
}

Credentials refuse_kind(std::string_view key) {
  return RefusedCredentials{
      fmt::format("Berth's command line does not support {}; give the service account's token "
                  "with --token-file instead",
                  key)};
}

// Where several kinds are given, the one that armadactl would use.
Credentials read_credentials(const Section& section) {
  using Grant = OpenIdCredentials::Grant;
  if (const Section basic = section.section("basicAuth"); !text_at(basic, "username").empty()) {
    return PasswordCredentials{text_at(basic, "username"), text_at(basic, "password"),
                               text_at(basic, "passwordFile")};
  }
  bool native = false;
  section.section("kubernetesNativeAuth").read("enabled", native);
  if (native) return refuse_kind("kubernetesNativeAuth");

  for (const auto& [key, grant] :
       {std::pair{"openIdAuth", Grant::device}, std::pair{"openIdDeviceAuth", Grant::device},
        std::pair{"openIdPasswordAuth", Grant::password},
        std::pair{"openIdClientCredentialsAuth", Grant::client_credentials}}) {
    const Section provider = section.section(key);
    if (!text_at(provider, "providerUrl").empty()) return read_open_id(provider, grant);
  }
  if (!text_at(section.section("openIdKubernetesAuth"), "providerUrl").empty()) {
    return refuse_kind("openIdKubernetesAuth");
  }
  if (const Section exec = section.section("execAuth"); !text_at(exec, "cmd").empty()) {
    return read_token_program(exec);
  }
  if (section.has("tokenFile")) return TokenFile{text_at(section, "tokenFile")};
  return {};
}

Context read_own_context(const Section& section) {
  Context context{.credentials = read_credentials(section)};
  section.require("server");
  section.read("server", context.server);
  section.read("tls", context.tls);
  section.read("caFile", context.ca_file);
  return context;
}

Context read_armadactl_context(const Section& section) {
  Context context{.server = "localhost:50051", .credentials = read_credentials(section)};
  section.read("armadaUrl", context.server);
  bool force_no_tls = false;
  section.read("forceNoTls", force_no_tls);
  context.tls = !force_no_tls && context.server.find("localhost") == std::string::npos;
  return context;
}

Status add_contexts(Contexts& contexts, const std::filesystem::path& file,
                    Context (*read_one)(const Section&)) {
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return {};
  BERTH_ASSIGN(const Section root, Section::open(file));
  const auto add = [&](const std::string& name, const Section& section) {
    Context& context = contexts.by_name[name] = read_one(section);
    context.name = name;
    context.file = file;
  };

  const Section listed = root.section("contexts");
  for (const std::string& name : listed.keys()) add(name, listed.section(name));
  std::string current = text_at(root, "currentContext");
  // An older armadactl kept its one server at the top of the file.
  if (current.empty() && root.has("armadaUrl")) add(current = "armadactl", root);
  if (!current.empty()) contexts.current = current;
  return root.finish_ignoring_unknown_keys();
}

}  // namespace

Result<Context> Contexts::find(const std::string& name) const {
  std::vector<std::string> names;
  if (by_name.contains(name)) return by_name.at(name);
  for (const auto& [known, context] : by_name) {
    // armadactl takes the name in any case.
    if (spec::equal_ignoring_case(known, name)) return context;
    names.push_back(known);
  }
  return fail(ErrorCode::not_found, "there is no context {}; {}", spec::quote(name),
              names.empty() ? "`berth context set` makes one"
                            : fmt::format("there are {}", fmt::join(names, ", ")));
}

std::filesystem::path contexts_file() {
  const std::filesystem::path base = folder_in_variable("XDG_CONFIG_HOME");
  return (base.empty() ? folder_in_variable("HOME") / ".config" : base) / "berth/contexts.json";
}

Result<Contexts> read_contexts() {
  Contexts contexts;
  // The file can name a program to run, so it is never looked for in the working folder.
  if (const std::filesystem::path home = folder_in_variable("HOME"); !home.empty()) {
    BERTH_TRY(add_contexts(contexts, home / ".armadactl.yaml", read_armadactl_context));
  }
  if (contexts_file().is_absolute()) {
    BERTH_TRY(add_contexts(contexts, contexts_file(), read_own_context));
  }
  return contexts;
}

}  // namespace berth::cli
