#include "cli/client/client.h"
#include "cli/client/format.h"
#include "cli/commands/commands.h"
#include "cli/framework/folder_lock.h"
#include "cli/framework/json_list.h"
#include "model/text.h"
#include "os/files.h"

namespace berth::cli {
namespace {

struct ContextFlags {
  std::string name;
  ClientOptions client;
  net::OpenIdClient provider;
};

struct SignInName {
  std::string operator()(std::monostate) const { return ""; }
  std::string operator()(const PasswordCredentials&) const { return "password"; }
  std::string operator()(const TokenFile&) const { return "token file"; }
  std::string operator()(const TokenProgram&) const { return "program"; }
  std::string operator()(const OpenIdCredentials&) const { return "OpenID"; }
  std::string operator()(const RefusedCredentials&) const { return "not supported"; }
};

Status show_contexts(const ContextFlags& flags) {
  BERTH_ASSIGN(const Contexts contexts, read_contexts());
  const std::string current = contexts.find(contexts.current).value_or(Context()).name;
  Table table({"CONTEXT", "SERVER", "SIGN-IN", "FILE"});
  Json list = Json::array();
  for (const auto& [name, context] : contexts.by_name) {
    const std::string sign_in = std::visit(SignInName(), context.credentials);
    table.add(
        {name + (name == current ? " (current)" : ""), context.server, sign_in, context.file});
    list.push_back({{"name", name},
                    {"current", name == current},
                    {"server", context.server},
                    {"sign_in", text_json(sign_in)},
                    {"file", context.file.string()}});
  }
  if (flags.client.json) {
    print_json(list);
  } else if (list.empty()) {
    note(fmt::format("No contexts, so commands go to {}. `berth context set` saves another server.",
                     default_server));
  } else {
    table.print();
  }
  return {};
}

// Keeps what it does not know of the file.
Status edit_contexts(const std::function<Status(Json&)>& edit) {
  const std::filesystem::path file = contexts_file();
  if (!file.is_absolute()) return invalid("HOME is not set, so there is nowhere to keep contexts");
  BERTH_TRY(make_private_folder(file.parent_path()));
  BERTH_ASSIGN(const FolderLock lock,
               FolderLock::take(file.parent_path(), std::chrono::seconds(5)));
  BERTH_TRY(read_contexts());
  Result<std::string> text = os::read_file(file);
  if (!text && text.error().code == ErrorCode::not_found) text = "{}";
  BERTH_TRY(text);
  Json saved = Json::parse(*text, nullptr, false);
  if (!saved.is_object())
    return invalid("{} is not a JSON object; mend or remove it", file.string());
  BERTH_TRY(edit(saved));
  return os::write_file(file, saved.dump(2, ' ', false, Json::error_handler_t::replace) + '\n',
                        os::owner_only);
}

void report_context(const ContextFlags& flags, const std::string& sentence) {
  flags.client.json ? print_json({{"name", flags.name}}) : print_line(printable(sentence));
}

Json context_entry(const ContextFlags& flags) {
  const ClientOptions& client = flags.client;
  Json entry = {{"server", client.server}};
  const auto set_path = [](Json& object, const char* key, const std::string& path) {
    if (!path.empty()) object[key] = std::filesystem::absolute(path).string();
  };
  if (client.tls || client.no_tls) entry["tls"] = client.tls;
  set_path(entry, "caFile", client.ca_file);
  set_path(entry, "tokenFile", client.token_file);
  if (!client.user.empty()) {
    entry["basicAuth"]["username"] = client.user;
    set_path(entry["basicAuth"], "passwordFile", client.password_file);
  }
  if (!flags.provider.provider_url.empty()) {
    entry["openIdDeviceAuth"] = {{"providerUrl", flags.provider.provider_url},
                                 {"clientId", flags.provider.client_id},
                                 {"scopes", flags.provider.scopes}};
  }
  return entry;
}

Status set_context(const ContextFlags& flags) {
  BERTH_TRY(check_connection_flags(flags.client));
  BERTH_TRY(check_server_list(flags.client.server));
  const net::OpenIdClient& provider = flags.provider;
  if (provider.provider_url.empty() != provider.client_id.empty() ||
      (provider.provider_url.empty() && !provider.scopes.empty())) {
    return invalid("OpenID needs both --provider-url and --client-id");
  }
  if (!provider.provider_url.empty() && !(flags.client.user + flags.client.token_file).empty()) {
    return invalid("give only one of --provider-url, --user and --token-file");
  }
  BERTH_TRY(edit_contexts([&](Json& saved) {
    saved["currentContext"] = flags.name;
    saved["contexts"][flags.name] = context_entry(flags);
    return Status();
  }));
  report_context(flags, fmt::format("Saved context {}, and made it the current one.", flags.name));
  return {};
}

Status use_context(const ContextFlags& flags) {
  BERTH_ASSIGN(const Contexts contexts, read_contexts());
  BERTH_ASSIGN(const Context context, contexts.find(flags.name));
  BERTH_TRY(edit_contexts([&](Json& saved) {
    saved["currentContext"] = context.name;
    return Status();
  }));
  report_context(flags, fmt::format("Commands now go to {}.", context.server));
  return {};
}

Status delete_context(const ContextFlags& flags) {
  BERTH_ASSIGN(const Contexts contexts, read_contexts());
  BERTH_ASSIGN(const Context context, contexts.find(flags.name));
  if (context.file != contexts_file()) {
    return invalid("context {} is in {}, which Berth only reads", context.name,
                   context.file.string());
  }
  BERTH_TRY(edit_contexts([&](Json& saved) {
    if (saved["contexts"].is_object()) saved["contexts"].erase(context.name);
    if (contexts.current == context.name) saved.erase("currentContext");
    return Status();
  }));
  report_context(flags, fmt::format("Deleted context {}.", context.name));
  return {};
}

ContextFlags& on_contexts(Command& command, Status (*action)(const ContextFlags&)) {
  auto& flags = command.keep<ContextFlags>();
  add_output_option(command, flags.client.json);
  command.action([&flags, action] { return action(flags); });
  return flags;
}

ContextFlags& on_one_context(Command& command, Status (*action)(const ContextFlags&)) {
  ContextFlags& flags = on_contexts(command, action);
  command.custom("NAME", "The context", name_reader(flags.name)).required();
  return flags;
}

void add_context_set(Command& context) {
  Command& command =
      context.add("set", "Save a server and the way to sign in to it, and use it from now on",
                  {"berth context set local --server 127.0.0.1:50051",
                   "berth context set work --server berth.example.com:443 --provider-url "
                   "https://id.example.com --client-id berth"});
  command.details = "It saves the paths of files, and never a secret.";
  ContextFlags& flags = on_one_context(command, set_context);
  command.option("--server", flags.client.server, "The server's gRPC address")
      .value("HOST:PORT")
      .required();
  add_security_options(command, flags.client);
  command.option("--provider-url", flags.provider.provider_url, "The OpenID provider for `login`")
      .value("URL");
  command.option("--client-id", flags.provider.client_id, "Berth's client id there").value("ID");
  command.option("--scope", flags.provider.scopes, "A scope to ask it for").value("NAME");
}

}  // namespace

void add_context_command(Command& root) {
  Command& context = root.add("context", "List the saved servers, and choose one",
                              {"berth context", "berth context use work"});
  context.details = "Those in ~/.armadactl.yaml are listed too, and can be used as they are.";
  on_contexts(context, show_contexts);
  on_contexts(context.add("list", "The same as `berth context`", {"berth context list"}),
              show_contexts);
  add_context_set(context);
  on_one_context(context.add("use", "Choose the current context", {"berth context use work"}),
                 use_context);
  on_one_context(context.add("delete", "Forget a context", {"berth context delete work"}),
                 delete_context);
}

}  // namespace berth::cli
