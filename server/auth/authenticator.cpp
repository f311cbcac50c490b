#include "server/auth/authenticator.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "model/text.h"
#include "net/identity/jwt.h"
#include "net/text/encoding.h"
#include "net/text/json_text.h"
#include "server/auth/local_owner.h"

namespace berth::server {

Authenticator::Authenticator(const spec::AuthConfig& config,
                             std::optional<std::uint32_t> local_owner_uid)
    : config_(config),
      owner_uid_(local_owner_uid),
      owner_name_(local_owner_uid ? login_name(*local_owner_uid) : ""),
      passwords_(config.basic_users),
      token_review_(config.kubernetes) {
  if (config.open_id) open_id_ = std::make_shared<OpenIdTokens>(*config.open_id);
}

Authenticator::Authenticator(const spec::AuthConfig& config, const Authenticator& earlier)
    : config_(config),
      owner_uid_(earlier.owner_uid_),
      owner_name_(earlier.owner_name_),
      passwords_(config.basic_users),
      open_id_(earlier.open_id_),
      token_review_(config.kubernetes) {}

Result<Identity> Authenticator::identify(const net::CallInfo& call, Time now, bool may_block) {
  if (owner_uid_) {
    BERTH_TRY(check_local_owner(*owner_uid_, call.peer, call.local));
  }
  const SignInAttempt attempt{call.peer.substr(0, call.peer.rfind(':')), now, may_block};
  BERTH_ASSIGN(Identity identity, call.authorization.empty() || !config_.checks_credentials()
                                      ? without_credentials()
                                      : check_credentials(call.authorization, attempt));
  // These names are stored with jobs and put on pods.
  if (!is_clean(identity.user) || !std::ranges::all_of(identity.groups, is_clean)) {
    return fail(ErrorCode::unauthenticated, "the user's name or groups are not valid text");
  }
  if (std::ranges::count(identity.groups, "everyone") == 0)
    identity.groups.emplace_back("everyone");
  return identity;
}

Result<Identity> Authenticator::without_credentials() const {
  if (owner_uid_) return Identity{.user = owner_name_, .has_every_right = true};
  if (config_.anonymous) return Identity{.user = "anonymous", .is_anonymous = true};
  if (!config_.checks_credentials()) return Identity{.user = "anonymous", .has_every_right = true};
  return fail(ErrorCode::unauthenticated, "the call has no credentials; this server takes {}",
              accepted_ways());
}

Result<Identity> Authenticator::check_credentials(std::string_view header,
                                                  const SignInAttempt& attempt) {
  const std::vector<std::string> words = split_list(header, ' ');
  const std::string scheme = words.size() == 2 ? lower_case(words[0]) : "";
  if (scheme == "basic" && !config_.basic_users.empty()) return passwords_.check(words[1], attempt);
  if (scheme == "bearer" && (open_id_ || config_.kubernetes.enabled())) {
    return check_token(words[1], "", attempt);
  }
  if (scheme == "kubernetesauth" && config_.kubernetes.enabled()) {
    const auto parcel = net::parse_leniently(net::from_base64url(words[1]).value_or(""));
    return check_token(net::text_member(parcel, "token"),
                       net::from_base64url(net::text_member(parcel, "ca")).value_or(""), attempt);
  }
  // The header is not quoted, since it may be a bare secret.
  return fail(ErrorCode::unauthenticated,
              "the call's credentials are of a kind that is not enabled; this server takes {}",
              accepted_ways());
}

Result<Identity> Authenticator::check_token(const std::string& text, const std::string& authority,
                                            const SignInAttempt& attempt) {
  BERTH_ASSIGN(const net::Jwt token, net::parse_jwt(text));
  if (open_id_ && (open_id_->is_issuer_of(token) || !config_.kubernetes.enabled())) {
    return open_id_->check(token, attempt.now, attempt.may_block);
  }
  return token_review_.check(text, token, authority, attempt);
}

std::string Authenticator::accepted_ways() const {
  std::vector<std::string> ways;
  if (!config_.basic_users.empty()) ways.emplace_back("a user name and password");
  if (open_id_)
    ways.push_back("a token from " + config_.open_id->provider_url + " (`berth login`)");
  if (config_.kubernetes.enabled()) ways.emplace_back("a Kubernetes service account's token");
  return fmt::format("{}", fmt::join(ways, ", or "));
}

}  // namespace berth::server
