#include "cli/client/login_store.h"

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <mutex>

#include "cli/framework/folder_lock.h"
#include "net/text/encoding.h"
#include "net/text/json_text.h"
#include "os/clock.h"
#include "os/files.h"

namespace berth::cli {
namespace {

Result<std::filesystem::path> login_path(const std::string& server) {
  const char* const state = std::getenv("XDG_STATE_HOME");
  const char* const home = std::getenv("HOME");
  const std::string file = "berth/logins/" + net::url_encode(server) + ".json";
  if (state != nullptr && *state == '/') return std::filesystem::path(state) / file;
  if (home != nullptr && *home != '\0') return std::filesystem::path(home) / ".local/state" / file;
  return fail(ErrorCode::failed_precondition, "there is nowhere to keep a login; set HOME");
}

bool outlasts(const net::Tokens& tokens, Duration margin) {
  return tokens.expires == Time{} || tokens.expires > os::now() + margin;
}

constexpr Duration renewal_margin = std::chrono::seconds(30);

Result<net::Tokens> current_tokens(const std::string& server) {
  BERTH_ASSIGN(const auto path, login_path(server));
  // Many providers take a refresh token only once, so two commands must not renew at the same time.
  // Where the lock cannot be had, they take that risk.
  const auto lock = FolderLock::take(path.parent_path(), std::chrono::minutes(2));
  BERTH_ASSIGN(auto login, load_login(server));
  if (!login) return fail(ErrorCode::unauthenticated, "you have logged out; run `berth login`");
  if (outlasts(login->tokens, renewal_margin)) return login->tokens;

  auto renewed = login->tokens.refresh_token.empty()
                     ? fail(ErrorCode::unauthenticated, "the provider gave no refresh token")
                     : net::refresh_tokens(login->client, login->tokens.refresh_token);
  if (renewed) {
    renewed->choose(login->tokens.prefers_id_token);
    login->tokens = std::move(*renewed);
    BERTH_TRY(save_login(server, *login));
  } else if (!outlasts(login->tokens, Duration(0))) {
    return fail(ErrorCode::unauthenticated,
                "your login to {} has expired and cannot be renewed ({}); run `berth login`",
                server, renewed.error().message);
  }
  return login->tokens;
}

}  // namespace

Result<std::optional<SavedLogin>> load_login(const std::string& server) {
  BERTH_ASSIGN(const auto path, login_path(server));
  const auto text = os::read_file(path, 1 << 20);
  if (!text && text.error().code == ErrorCode::not_found) return std::nullopt;
  if (!text) return fail(text.error());

  const nlohmann::json saved = net::parse_leniently(*text);
  const auto field = [&](const char* key) { return net::text_member(saved, key); };
  const nlohmann::json& expires = net::member(saved, "expiresMillis");
  SavedLogin login{.client = {.provider_url = field("providerUrl"),
                              .client_id = field("clientId"),
                              .client_secret = field("clientSecret"),
                              .scopes = net::texts_member(saved, "scopes"),
                              .certificate_authority = field("certificateAuthority")},
                   .tokens = {.access_token = field("accessToken"),
                              .id_token = field("idToken"),
                              .refresh_token = field("refreshToken"),
                              .prefers_id_token = net::member(saved, "prefersIdToken") == true}};
  if (login.tokens.bearer().empty() || !expires.is_number_unsigned()) {
    return fail(ErrorCode::unauthenticated, "{} is damaged; run `berth login` again",
                path.string());
  }
  login.tokens.expires = Time(Duration(expires.get<std::int64_t>()));
  return login;
}

Status save_login(const std::string& server, const SavedLogin& login) {
  BERTH_ASSIGN(const auto path, login_path(server));
  BERTH_TRY(make_private_folder(path.parent_path()));
  nlohmann::json saved;
  saved["providerUrl"] = login.client.provider_url;
  saved["clientId"] = login.client.client_id;
  saved["clientSecret"] = login.client.client_secret;
  saved["scopes"] = login.client.scopes;
  saved["certificateAuthority"] = login.client.certificate_authority;
  saved["accessToken"] = login.tokens.access_token;
  saved["idToken"] = login.tokens.id_token;
  saved["refreshToken"] = login.tokens.refresh_token;
  saved["prefersIdToken"] = login.tokens.prefers_id_token;
  saved["expiresMillis"] = login.tokens.expires.time_since_epoch().count();
  return os::write_file(path, saved.dump(2, ' ', false, nlohmann::json::error_handler_t::replace),
                        os::owner_only);
}

Result<bool> forget_login(const std::string& server) {
  BERTH_ASSIGN(const auto path, login_path(server));
  std::error_code problem;
  const bool removed = std::filesystem::remove(path, problem);
  if (!problem) return removed;
  return fail(ErrorCode::failed_precondition, "cannot remove {}: {}", path.string(),
              problem.message());
}

std::function<Result<std::string>()> login_authorization(const std::string& server) {
  const auto path = login_path(server);
  std::error_code ignored;
  if (!path || !std::filesystem::exists(*path, ignored)) return nullptr;

  struct Cache {
    std::mutex mutex;
    std::optional<net::Tokens> tokens;
  };
  return [server, cache = std::make_shared<Cache>()]() -> Result<std::string> {
    const std::lock_guard lock(cache->mutex);
    if (!cache->tokens || !outlasts(*cache->tokens, renewal_margin)) {
      BERTH_ASSIGN(cache->tokens, current_tokens(server));
    }
    return "Bearer " + cache->tokens->bearer();
  };
}

}  // namespace berth::cli
