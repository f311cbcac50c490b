#include "net/identity/openid.h"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "model/text.h"
#include "net/identity/jwt.h"
#include "net/text/encoding.h"
#include "net/text/json_text.h"
#include "os/clock.h"
#include "os/pause.h"

namespace berth::net {
namespace {

constexpr Duration provider_timeout = std::chrono::seconds(30);

std::string provider_text(const nlohmann::json& object, const std::string& key) {
  return printable(clean_text(text_member(object, key), 500));
}

Duration seconds_member(const nlohmann::json& object, const std::string& key, double fallback) {
  const double seconds = std::clamp(number_member(object, key).value_or(fallback), 0.0, 1e9);
  return Duration(static_cast<std::int64_t>(seconds * 1e3));
}

// One client's dealings with its provider.
class ProviderSession {
 public:
  explicit ProviderSession(const OpenIdClient& client)
      : client_(client), http_({.ca_pem = client.certificate_authority}) {}

  Status open() {
    BERTH_ASSIGN(provider_, discover_provider(http_, client_.provider_url, provider_timeout));
    if (!provider_.token_url.empty()) return {};
    return fail(ErrorCode::failed_precondition, "the identity provider {} has no token endpoint",
                client_.provider_url);
  }

  [[nodiscard]] const OpenIdProvider& provider() const { return provider_; }

  // The answer, which has the member "error" if it is a refusal.
  [[nodiscard]] Result<nlohmann::json> post(const std::string& url, Form form) const {
    HttpClientRequest request{.method = "POST", .url = url, .timeout = provider_timeout};
    request.headers = {{"Content-Type", "application/x-www-form-urlencoded"},
                       {"Accept", "application/json"}};
    // RFC 6749 allows one way of identifying the client in a request, and some providers insist.
    if (client_.client_secret.empty() || provider_.wants_secret_in_form) {
      form.emplace_back("client_id", client_.client_id);
      if (!client_.client_secret.empty()) form.emplace_back("client_secret", client_.client_secret);
    } else {
      const std::string pair =
          url_encode(client_.client_id) + ':' + url_encode(client_.client_secret);
      request.headers.emplace_back("Authorization", "Basic " + to_base64(pair));
    }
    request.body = encode_form(form);
    const auto response = http_.send(request);
    if (!response) {
      return fail(ErrorCode::unavailable, "cannot ask the identity provider: {}",
                  response.error().message);
    }
    nlohmann::json answer = parse_leniently(response->body);
    if (response->status >= 500 || !(response->ok() || answer.contains("error"))) {
      return fail(ErrorCode::unavailable, "the identity provider {} answered HTTP {}; try again",
                  client_.provider_url, response->status);
    }
    return answer;
  }

 private:
  const OpenIdClient& client_;
  HttpClient http_;
  OpenIdProvider provider_;
};

Status check_no_refusal(const nlohmann::json& answer) {
  if (!answer.contains("error")) return {};
  const std::string detail = provider_text(answer, "error_description");
  return fail(ErrorCode::unauthenticated, "the identity provider refused: {}{}{}",
              provider_text(answer, "error"), detail.empty() ? "" : ": ", detail);
}

Result<Tokens> to_tokens(const nlohmann::json& answer) {
  BERTH_TRY(check_no_refusal(answer));
  Tokens tokens{.access_token = text_member(answer, "access_token"),
                .id_token = text_member(answer, "id_token"),
                .refresh_token = text_member(answer, "refresh_token")};
  if (tokens.bearer().empty()) {
    return fail(ErrorCode::unauthenticated, "the identity provider's answer holds no token");
  }
  // A lifetime is preferred, since it does not depend on this machine's clock being right.
  if (&tokens.bearer() == &tokens.access_token && number_member(answer, "expires_in")) {
    tokens.expires = os::now() + seconds_member(answer, "expires_in", 0);
  } else if (const auto jwt = parse_jwt(tokens.bearer())) {
    tokens.expires = jwt->time("exp").value_or(Time{});
  }
  return tokens;
}

Result<Tokens> request_tokens(const OpenIdClient& client, Form form) {
  ProviderSession session(client);
  BERTH_TRY(session.open());
  return session.post(session.provider().token_url, std::move(form)).and_then(to_tokens);
}

std::string personal_scopes(std::vector<std::string> scopes) {
  if (std::ranges::count(scopes, "openid") == 0) scopes.insert(scopes.begin(), "openid");
  return fmt::format("{}", fmt::join(scopes, " "));
}

// Of RFC 7636. A provider that does not know it ignores it.
struct ProofKey {
  std::string verifier;
  std::string challenge;
};

ProofKey make_proof_key() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
  const auto as_text = [&] { return to_base64url(std::string(bytes.begin(), bytes.end())); };
  BERTH_CHECK(RAND_bytes(bytes.data(), bytes.size()) == 1);
  const std::string verifier = as_text();
  SHA256(reinterpret_cast<const unsigned char*>(verifier.data()), verifier.size(), bytes.data());
  return {verifier, as_text()};
}

Result<Tokens> await_device_decision(const ProviderSession& session, const nlohmann::json& grant,
                                     const ProofKey& proof, const std::stop_token& stop) {
  const Time deadline = os::now() + seconds_member(grant, "expires_in", 600);
  Duration interval = std::max(seconds_member(grant, "interval", 5), Duration(100));
  const Form form{{"grant_type", "urn:ietf:params:oauth:grant-type:device_code"},
                  {"device_code", text_member(grant, "device_code")},
                  {"code_verifier", proof.verifier}};
  while (os::now() < deadline) {
    if (!os::pause(interval, stop)) return fail(ErrorCode::cancelled, "the login was stopped");
    const auto answer = session.post(session.provider().token_url, form);
    // The person may be half-way through signing in, so a hiccup does not end the attempt.
    if (!answer) {
      interval *= 2;
      if (os::now() + interval >= deadline) return fail(answer.error());
      continue;
    }
    const std::string refusal = text_member(*answer, "error");
    if (refusal == "expired_token") break;
    if (refusal == "slow_down") {
      interval += std::chrono::seconds(5);
    } else if (refusal != "authorization_pending") {
      return to_tokens(*answer);
    }
  }
  return fail(ErrorCode::unauthenticated, "the code expired before it was entered; log in again");
}

}  // namespace

Result<OpenIdProvider> discover_provider(const HttpClient& http, const std::string& provider_url,
                                         Duration timeout) {
  const std::string base = without_final_slashes(provider_url);
  const auto response =
      http.send({.url = base + "/.well-known/openid-configuration", .timeout = timeout});
  if (!response || !response->ok()) {
    return fail(ErrorCode::unavailable, "cannot read the settings of the identity provider {}: {}",
                base,
                response ? fmt::format("HTTP {}", response->status) : response.error().message);
  }
  const nlohmann::json document = parse_leniently(response->body);
  OpenIdProvider provider{.issuer = text_member(document, "issuer"),
                          .keys_url = text_member(document, "jwks_uri"),
                          .token_url = text_member(document, "token_endpoint"),
                          .device_url = text_member(document, "device_authorization_endpoint")};
  const auto ways = texts_member(document, "token_endpoint_auth_methods_supported");
  provider.wants_secret_in_form = std::ranges::count(ways, "client_secret_post") > 0 &&
                                  std::ranges::count(ways, "client_secret_basic") == 0;
  if (without_final_slashes(provider.issuer) != base) {
    return fail(
        ErrorCode::failed_precondition,
        "the identity provider at {} calls itself \"{}\"; the provider's URL must be its issuer",
        base, provider_text(document, "issuer"));
  }
  for (const auto* url : {&provider.keys_url, &provider.token_url, &provider.device_url}) {
    if (base.starts_with("https://") && !url->empty() && !url->starts_with("https://")) {
      return fail(ErrorCode::failed_precondition,
                  "the identity provider {} names an endpoint without HTTPS", base);
    }
  }
  return provider;
}

const std::string& Tokens::bearer() const {
  return id_token.empty() || (!prefers_id_token && parse_jwt(access_token)) ? access_token
                                                                            : id_token;
}

bool Tokens::is_id_token_meant_for(const std::string& client_id) const {
  const auto names_client = [&](const std::string& token) {
    const auto jwt = parse_jwt(token);
    return jwt && std::ranges::count(texts_member(jwt->claims, "aud"), client_id) > 0;
  };
  return names_client(id_token) && !names_client(access_token);
}

void Tokens::choose(bool id_token_first) {
  const auto before = parse_jwt(bearer());
  prefers_id_token = id_token_first;
  const auto after = parse_jwt(bearer());
  if (!before || !after || !before->time("exp") || !after->time("exp")) return;
  expires += *after->time("exp") - *before->time("exp");
}

Result<Tokens> device_login(const OpenIdClient& client,
                            const std::function<void(const DevicePrompt&)>& show,
                            const std::stop_token& stop) {
  ProviderSession session(client);
  BERTH_TRY(session.open());
  if (session.provider().device_url.empty()) {
    return fail(ErrorCode::failed_precondition,
                "the identity provider {} does not offer the device flow; enable it there",
                client.provider_url);
  }
  const ProofKey proof = make_proof_key();
  BERTH_ASSIGN(const nlohmann::json grant, session.post(session.provider().device_url,
                                                        {{"scope", personal_scopes(client.scopes)},
                                                         {"code_challenge", proof.challenge},
                                                         {"code_challenge_method", "S256"}}));
  BERTH_TRY(check_no_refusal(grant));
  // Google spells the first one its own way.
  const DevicePrompt prompt{
      .url = provider_text(
          grant, grant.contains("verification_uri") ? "verification_uri" : "verification_url"),
      .code = provider_text(grant, "user_code"),
      .complete_url = provider_text(grant, "verification_uri_complete")};
  if (prompt.url.empty() || prompt.code.empty()) {
    return fail(ErrorCode::failed_precondition, "the identity provider {} gave no device code",
                client.provider_url);
  }
  show(prompt);
  return await_device_decision(session, grant, proof, stop);
}

Result<Tokens> refresh_tokens(const OpenIdClient& client, const std::string& refresh_token) {
  auto tokens =
      request_tokens(client, {{"grant_type", "refresh_token"}, {"refresh_token", refresh_token}});
  if (tokens && tokens->refresh_token.empty()) tokens->refresh_token = refresh_token;
  return tokens;
}

Result<Tokens> password_login(const OpenIdClient& client, const std::string& username,
                              const std::string& password) {
  return request_tokens(client, {{"grant_type", "password"},
                                 {"username", username},
                                 {"password", password},
                                 {"scope", personal_scopes(client.scopes)}});
}

Result<Tokens> client_credentials_login(const OpenIdClient& client) {
  Form form{{"grant_type", "client_credentials"}};
  if (!client.scopes.empty()) {
    form.emplace_back("scope", fmt::format("{}", fmt::join(client.scopes, " ")));
  }
  return request_tokens(client, std::move(form));
}

}  // namespace berth::net
