#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "net/http/client.h"
#include "server/auth/identity.h"
#include "server/auth/secret_memory.h"
#include "spec/configuration/auth_config.h"

namespace berth::net {
struct Jwt;
}

namespace berth::server {

// Checks the tokens of one OpenID Connect provider against the keys that it publishes. The keys
// are read at first use, every five minutes, and when a token names a new one. While they are
// overdue, only tokens that were accepted before are accepted. Thread-safe.
class OpenIdTokens {
 public:
  explicit OpenIdTokens(spec::OpenIdConfig config);

  [[nodiscard]] bool is_issuer_of(const net::Jwt& token) const;
  // May block on the provider, and gives UNAVAILABLE if it needs it and it is down.
  [[nodiscard]] Result<Identity> check(const net::Jwt& token, Time now, bool may_block = true);

 private:
  struct KeyRing;

  [[nodiscard]] std::shared_ptr<const KeyRing> ring() const;
  [[nodiscard]] std::shared_ptr<const KeyRing> renewed_ring(Time now);
  [[nodiscard]] Result<KeyRing> fetch_ring(Time now) const;
  [[nodiscard]] Result<Identity> read_claims(const net::Jwt& token, Time now) const;

  spec::OpenIdConfig config_;
  net::HttpClient http_;
  SecretMemory<bool> accepted_;
  std::mutex fetching_;
  mutable std::mutex mutex_;
  std::shared_ptr<const KeyRing> ring_;
};

}  // namespace berth::server
