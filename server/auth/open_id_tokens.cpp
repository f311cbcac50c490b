#include "server/auth/open_id_tokens.h"

#include <algorithm>

#include "model/text.h"
#include "net/identity/jwt.h"
#include "net/identity/openid.h"
#include "net/text/json_text.h"
#include "os/log.h"
#include "spec/documents/scalars.h"

namespace berth::server {
namespace {

constexpr Duration key_ring_lifetime = std::chrono::minutes(5);
// Anybody can send a token with an unknown key id, so fetches are spaced out.
constexpr Duration key_fetch_spacing = std::chrono::seconds(2);
constexpr Duration key_fetch_timeout = std::chrono::seconds(4);
constexpr Duration issuer_clock_lead = std::chrono::minutes(1);

std::vector<std::string> scopes_of(const nlohmann::json& claims) {
  std::vector<std::string> scopes;
  for (const char* claim : {"scope", "scp"}) {
    for (const std::string& text : net::texts_member(claims, claim)) {
      std::ranges::move(split_list(text, ' '), std::back_inserter(scopes));
    }
  }
  return scopes;
}

// Several providers send every attribute as text, or as a list of texts.
bool says_yes(const nlohmann::json& claim) {
  if (claim.is_array()) return std::any_of(claim.begin(), claim.end(), says_yes);
  if (!claim.is_string()) return !claim.is_null() && claim != false && claim != 0;
  const std::string_view text = trimmed(claim.get_ref<const std::string&>());
  return !text.empty() && text != "0" && text != "null" && spec::parse_bool(text).value_or(true);
}

}  // namespace

struct OpenIdTokens::KeyRing {
  [[nodiscard]] bool is_current(Time now) const {
    return !keys.empty() && now < fetched + key_ring_lifetime;
  }

  [[nodiscard]] bool signed_it(const net::Jwt& token) const {
    return std::ranges::any_of(keys, [&](const net::SigningKey& key) {
      return (token.key_id.empty() || token.key_id == key.id) && net::is_signed_by(token, key);
    });
  }

  std::vector<net::SigningKey> keys;
  Time fetched;
  Time last_try;
  bool last_try_failed = false;
};

OpenIdTokens::OpenIdTokens(spec::OpenIdConfig config)
    : config_(std::move(config)),
      http_({.ca_pem = config_.certificate_authority}),
      ring_(std::make_shared<KeyRing>()) {}

bool OpenIdTokens::is_issuer_of(const net::Jwt& token) const {
  return without_final_slashes(net::text_member(token.claims, "iss")) ==
         without_final_slashes(config_.provider_url);
}

Result<Identity> OpenIdTokens::check(const net::Jwt& token, Time now, bool may_block) {
  // Anybody can make up a token that is tried against every key.
  if (!may_block && !accepted_.recall(token.signed_part, now)) return would_block();
  BERTH_ASSIGN(Identity identity, read_claims(token, now));

  auto keys = ring();
  bool is_signed = keys->signed_it(token);
  if (!is_signed || !keys->is_current(now)) {
    if (!may_block) return would_block();
    keys = renewed_ring(now);
    is_signed = keys->signed_it(token);
  }
  if (is_signed && keys->is_current(now)) {
    accepted_.remember(token.signed_part, true, *token.time("exp"), now);
    return identity;
  }
  if (is_signed && accepted_.recall(token.signed_part, now)) return identity;

  const bool names_known_key =
      std::ranges::count(keys->keys, token.key_id, &net::SigningKey::id) > 0;
  if (keys->last_try_failed && (is_signed || !names_known_key)) {
    return fail(ErrorCode::unavailable,
                "the token cannot be checked, because the server cannot read the keys of {}; try "
                "again later",
                config_.provider_url);
  }
  return fail(ErrorCode::unauthenticated, "the token is not signed by a current key of {}",
              config_.provider_url);
}

Result<Identity> OpenIdTokens::read_claims(const net::Jwt& token, Time now) const {
  const auto refuse = [](std::string_view why) {
    return fail(ErrorCode::unauthenticated, "the token {}", why);
  };
  if (!is_issuer_of(token)) return refuse("is not from " + config_.provider_url);
  const auto expires = token.time("exp");
  if (!expires) return refuse("has no expiry time");
  if (*expires <= now) {
    return refuse(fmt::format("expired at {}; sign in again", format_time(*expires)));
  }
  if (token.time("nbf").value_or(now) > now + issuer_clock_lead) return refuse("is not valid yet");
  if (!config_.client_id.empty() &&
      std::ranges::count(net::texts_member(token.claims, "aud"), config_.client_id) == 0) {
    return refuse(fmt::format("is for another audience than \"{}\"", config_.client_id));
  }

  Identity identity{.user = net::text_member(token.claims, config_.username_claim),
                    .groups = net::texts_member(token.claims, config_.groups_claim),
                    .scopes = scopes_of(token.claims)};
  if (identity.user.empty()) {
    return refuse(fmt::format("has no user name in its claim \"{}\"", config_.username_claim));
  }
  // Many providers let people type in any address.
  const nlohmann::json& verified = net::member(token.claims, "email_verified");
  if (config_.username_claim == "email" && !verified.is_null() && !says_yes(verified)) {
    return refuse("names an email address that is not verified");
  }
  for (const auto& claim : token.claims.items()) {
    // "is_admin": false must grant nothing.
    if (says_yes(claim.value())) identity.claims.push_back(claim.key());
  }
  return identity;
}

std::shared_ptr<const OpenIdTokens::KeyRing> OpenIdTokens::ring() const {
  const std::lock_guard lock(mutex_);
  return ring_;
}

std::shared_ptr<const OpenIdTokens::KeyRing> OpenIdTokens::renewed_ring(Time now) {
  // A provider that is known to be down holds up one caller, not every worker thread.
  std::unique_lock fetching(fetching_, std::try_to_lock);
  if (!fetching && ring()->last_try_failed) return ring();
  if (!fetching) fetching.lock();
  auto old = ring();
  // Negative for a caller who waited for that try; very negative if the clock was set back.
  const Duration since_try = now - old->last_try;
  if (since_try < key_fetch_spacing && since_try > -issuer_clock_lead) return old;

  const auto started = std::chrono::steady_clock::now();
  auto fetched = fetch_ring(now);
  if (!fetched && !old->last_try_failed) {
    log::error("cannot read the identity provider's keys", {{"reason", fetched.error().message}});
  }
  auto next = std::make_shared<KeyRing>(fetched.value_or(*old));
  next->last_try = now + std::chrono::floor<Duration>(std::chrono::steady_clock::now() - started);
  next->last_try_failed = !fetched;
  const std::lock_guard lock(mutex_);
  ring_ = next;
  return next;
}

Result<OpenIdTokens::KeyRing> OpenIdTokens::fetch_ring(Time now) const {
  BERTH_ASSIGN(const auto provider,
               net::discover_provider(http_, config_.provider_url, key_fetch_timeout));
  BERTH_ASSIGN(const auto response,
               http_.send({.url = provider.keys_url, .timeout = key_fetch_timeout}));
  KeyRing fresh{.keys = net::parse_key_set(response.body), .fetched = now};
  if (!response.ok() || fresh.keys.empty()) {
    return fail(ErrorCode::unavailable, "{} answered HTTP {} with no usable signing key",
                provider.keys_url, response.status);
  }
  return fresh;
}

}  // namespace berth::server
