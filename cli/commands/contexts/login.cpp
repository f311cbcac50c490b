#include <google/protobuf/empty.pb.h>

#include "cli/client/client.h"
#include "cli/client/credentials.h"
#include "cli/client/login_store.h"
#include "cli/commands/commands.h"
#include "cli/framework/output.h"
#include "os/files.h"

namespace berth::cli {
namespace {

struct LoginFlags {
  ClientOptions client;
  std::string provider_url;
  std::string client_id;
  std::string client_secret_file;
  std::string provider_ca_file;
  std::vector<std::string> scopes;
  bool sends_access_token = false;
};

// The provider is never learnt from the server, which could name one whose tokens it wants.
Result<net::OpenIdClient> choose_provider(const LoginFlags& flags, const Context& context) {
  net::OpenIdClient client;
  if (flags.provider_url.empty()) {
    if (const auto* const saved = std::get_if<OpenIdCredentials>(&context.credentials)) {
      client = saved->client;
    } else if (const auto earlier = load_login(context.server).value_or(std::nullopt)) {
      client = earlier->client;
    }
  } else {
    client.provider_url = flags.provider_url;
  }
  if (!flags.client_id.empty()) client.client_id = flags.client_id;
  if (!flags.scopes.empty()) client.scopes = flags.scopes;
  if (!flags.provider_ca_file.empty()) {
    BERTH_ASSIGN(client.certificate_authority, os::read_file(flags.provider_ca_file, 1 << 20));
  }
  if (!flags.client_secret_file.empty()) {
    BERTH_ASSIGN(client.client_secret, os::read_file(flags.client_secret_file, 1 << 16));
    client.client_secret.erase(client.client_secret.find_last_not_of(" \t\r\n") + 1);
  }
  if (client.provider_url.empty() || client.client_id.empty()) {
    return invalid(
        "no identity provider is known for {}; give --provider and --client-id, which the "
        "server's administrator can tell you",
        context.server);
  }
  return client;
}

bool uses_saved_login(const Context& context) {
  const auto* const open_id = std::get_if<OpenIdCredentials>(&context.credentials);
  return open_id != nullptr ? open_id->grant == OpenIdCredentials::Grant::device
                            : std::holds_alternative<std::monostate>(context.credentials);
}

void show_device_prompt(const net::DevicePrompt& prompt) {
  note(prompt.complete_url.empty()
           ? fmt::format("Open {} and enter the code {}", prompt.url, prompt.code)
           : fmt::format("Open {} and confirm the code {}", prompt.complete_url, prompt.code));
}

Status present_token(const Context& context, const net::Tokens& tokens) {
  BERTH_ASSIGN(const net::ChannelOptions channel,
               channel_options(context, [&] { return "Bearer " + tokens.bearer(); }));
  return Client(channel).order("api.Submit/Health", google::protobuf::Empty());
}

// The server's audience is nearly always the client's id. Where it is not, the other token may do.
Status settle_on_token(const Context& context, SavedLogin& login) {
  net::Tokens& tokens = login.tokens;
  tokens.choose(tokens.is_id_token_meant_for(login.client.client_id));
  Status accepted = present_token(context, tokens);
  if (accepted || accepted.error().code != ErrorCode::unauthenticated) return accepted;
  net::Tokens other = tokens;
  other.choose(!tokens.prefers_id_token);
  if (other.bearer() == tokens.bearer() || !present_token(context, other)) return accepted;
  tokens = std::move(other);
  return {};
}

Status log_in(const LoginFlags& flags) {
  BERTH_ASSIGN(const Context context, choose_context(flags.client));
  SavedLogin login;
  BERTH_ASSIGN(login.client, choose_provider(flags, context));
  BERTH_ASSIGN(login.tokens, net::device_login(login.client, show_device_prompt));

  const Status accepted = flags.sends_access_token ? present_token(context, login.tokens)
                                                   : settle_on_token(context, login);
  if (!accepted && accepted.error().code == ErrorCode::unauthenticated) {
    return fail(ErrorCode::unauthenticated, "the provider signed you in, but {} refuses: {}",
                context.server, accepted.error().message);
  }
  BERTH_TRY(save_login(context.server, login));
  if (!accepted) warn("the token is saved but untried: " + accepted.error().message);
  if (login.tokens.refresh_token.empty()) {
    note("The provider gave no refresh token; try --scope offline_access to stay logged in.");
  }
  if (!uses_saved_login(context)) {
    warn("the context or the flags name other credentials, which commands will use instead");
  }
  print_line("Logged in to " + context.server);
  return {};
}

Status log_out(const ClientOptions& options) {
  BERTH_ASSIGN(const Context context, choose_context(options));
  BERTH_ASSIGN(const bool was_logged_in, forget_login(context.server));
  print_line((was_logged_in ? "Logged out of " : "You were not logged in to ") + context.server);
  return {};
}

}  // namespace

void add_login_command(Command& root) {
  Command& login = root.add(
      "login", "Sign in through your site's OpenID Connect provider",
      {"berth login --provider https://id.example.org --client-id berth --scope offline_access",
       "berth login"});
  login.details =
      "Shows a code to enter in any browser. Later commands to the same server use the token and "
      "renew it. Without --provider, the context's provider or that of the last login is used.";
  auto& flags = login.keep<LoginFlags>();
  login.option("--provider", flags.provider_url, "The provider's issuer URL").value("URL");
  login.option("--client-id", flags.client_id, "Berth's name at the provider").value("ID");
  login.option("--scope", flags.scopes, "A scope to ask for, besides openid").value("SCOPE");
  login.option("--client-secret-file", flags.client_secret_file, "If the provider demands one")
      .value("FILE");
  login.option("--provider-ca-file", flags.provider_ca_file, "Who signs the provider's certificate")
      .value("FILE");
  login.flag("--access-token", flags.sends_access_token,
             "Send the access token, which has the scopes, even if it is for another audience");
  add_connection_options(login, flags.client);
  login.action([&flags] { return log_in(flags); });
}

void add_logout_command(Command& root) {
  Command& logout = root.add("logout", "Forget the token that login saved", {"berth logout"});
  auto& options = logout.keep<ClientOptions>();
  add_connection_options(logout, options);
  logout.action([&options] { return log_out(options); });
}

}  // namespace berth::cli
