#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/rpc/call.h"
#include "server/auth/open_id_tokens.h"
#include "server/auth/passwords.h"
#include "server/auth/token_review.h"

namespace berth::server {

// Finds out who is calling, by whichever of the configured ways the call uses. Thread-safe.
class Authenticator {
 public:
  Authenticator(const spec::AuthConfig& config, std::optional<std::uint32_t> local_owner_uid);
  // For the same identity provider, whose keys need not be fetched again.
  Authenticator(const spec::AuthConfig& config, const Authenticator& earlier);

  [[nodiscard]] Status validate() const { return passwords_.validate(); }

  // Credentials that are given must be good: bad ones never fall back to anonymous access. Only a
  // server that checks none at all ignores them. `may_block` is that of a SignInAttempt.
  [[nodiscard]] Result<Identity> identify(const net::CallInfo& call, Time now,
                                          bool may_block = true);

 private:
  [[nodiscard]] Result<Identity> without_credentials() const;
  [[nodiscard]] Result<Identity> check_credentials(std::string_view header,
                                                   const SignInAttempt& attempt);
  [[nodiscard]] Result<Identity> check_token(const std::string& text, const std::string& authority,
                                             const SignInAttempt& attempt);
  [[nodiscard]] std::string accepted_ways() const;

  spec::AuthConfig config_;
  std::optional<std::uint32_t> owner_uid_;
  std::string owner_name_;
  Passwords passwords_;
  std::shared_ptr<OpenIdTokens> open_id_;
  TokenReview token_review_;
};

}  // namespace berth::server
