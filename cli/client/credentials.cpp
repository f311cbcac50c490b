#include "cli/client/credentials.h"

#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "cli/client/login_store.h"
#include "net/text/encoding.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/subprocess.h"

namespace berth::cli {
namespace {

// How long a token of unknown lifetime is used before another is fetched.
constexpr Duration unknown_token_lifetime = std::chrono::minutes(1);

std::string without_outer_space(std::string_view text, std::string_view space) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text = text.substr(0, text.find_last_not_of(space) + 1);
  return std::string(text.substr(std::min(text.find_first_not_of(space), text.size())));
}

Result<std::string> read_secret_file(const std::string& path, std::string_view space) {
  BERTH_ASSIGN(const std::string text, os::read_file(path, 1 << 20));
  std::string secret = without_outer_space(text, space);
  if (secret.empty()) return invalid("{} is empty", os::display_name(path));
  return secret;
}

Authorization cached_bearer(std::function<Result<net::Tokens>()> fetch) {
  struct Cache {
    std::mutex mutex;
    std::string header;
    Time renew_at;
  };
  return [cache = std::make_shared<Cache>(), fetch = std::move(fetch)]() -> Result<std::string> {
    const std::lock_guard lock(cache->mutex);
    const Time now = os::now();
    if (now < cache->renew_at) return cache->header;
    BERTH_ASSIGN(const net::Tokens tokens, fetch());
    cache->header = "Bearer " + tokens.bearer();
    cache->renew_at =
        now + (tokens.expires == Time() ? unknown_token_lifetime : (tokens.expires - now) / 2);
    return cache->header;
  };
}

Result<net::Tokens> run_token_program(const TokenProgram& program) {
  const std::string& name = program.arguments.front();
  const auto ran = os::run_and_capture({.arguments = program.arguments,
                                        .environment = program.environment,
                                        .input = program.interactive ? STDIN_FILENO : -1},
                                       std::chrono::minutes(5));
  if (!ran) return fail(ErrorCode::unauthenticated, "execAuth: {}", ran.error().message);
  net::Tokens tokens{.access_token = without_outer_space(ran->output, " \t\r\n")};
  if (ran->exit.code == 0 && !tokens.access_token.empty()) return tokens;
  return fail(ErrorCode::unauthenticated, "execAuth: {} gave no token and exited {}: {}", name,
              ran->exit.code, without_outer_space(ran->errors, " \r\n"));
}

struct Authorizer {
  const Context& context;

  Result<Authorization> operator()(std::monostate) const {
    return login_authorization(context.server);
  }

  Result<Authorization> operator()(const PasswordCredentials& credentials) const {
    std::string password = credentials.password;
    if (!credentials.password_file.empty()) {
      BERTH_ASSIGN(password, read_secret_file(credentials.password_file, "\r\n"));
    } else if (const char* variable = std::getenv("BERTH_PASSWORD"); password.empty() && variable) {
      password = variable;
    }
    if (password.empty()) {
      return invalid("user {} has no password; set BERTH_PASSWORD, or give --password-file",
                     credentials.user);
    }
    return [header = "Basic " + net::to_base64(credentials.user + ":" + password)] {
      return Result<std::string>(header);
    };
  }

  Result<Authorization> operator()(const TokenFile& file) const {
    auto read = [path = file.path] {
      return read_secret_file(path, " \t\r\n").map([](const std::string& token) {
        return "Bearer " + token;
      });
    };
    BERTH_ASSIGN(const std::string first, read());
    std::error_code ignored;
    if (std::filesystem::is_regular_file(file.path, ignored)) return read;
    // A pipe can be read only once.
    return [first] { return Result<std::string>(first); };
  }

  Result<Authorization> operator()(const TokenProgram& program) const {
    return cached_bearer([program] { return run_token_program(program); });
  }

  Result<Authorization> operator()(const OpenIdCredentials& given) const {
    if (given.grant == OpenIdCredentials::Grant::password) {
      return cached_bearer(
          [given] { return net::password_login(given.client, given.user, given.password); });
    }
    if (given.grant == OpenIdCredentials::Grant::client_credentials) {
      return cached_bearer([given] { return net::client_credentials_login(given.client); });
    }
    if (Authorization saved = login_authorization(context.server)) return saved;
    return fail(ErrorCode::unauthenticated,
                "you are not signed in to {}; run: berth login --context {}", context.server,
                context.name);
  }

  Result<Authorization> operator()(const RefusedCredentials& refused) const {
    return fail(ErrorCode::unimplemented, "{}: context {}: {}", context.file.string(), context.name,
                refused.why);
  }
};

}  // namespace

Result<Authorization> make_authorization(const Context& context) {
  return std::visit(Authorizer{context}, context.credentials);
}

}  // namespace berth::cli
