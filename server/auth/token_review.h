#pragma once

#include <string>
#include <string_view>

#include "server/auth/identity.h"
#include "server/auth/throttle.h"
#include "spec/configuration/auth_config.h"

namespace berth::net {
struct Jwt;
}

namespace berth::server {

// Checks a Kubernetes service account's token by asking the one cluster that it claims to be
// from. A cluster's word is kept for a minute. Thread-safe.
class TokenReview {
 public:
  explicit TokenReview(spec::KubernetesAuthConfig config) : config_(std::move(config)) {}

  // `offered_authority` is the PEM text that Armada's clients send along. It is used only for a
  // cluster found by Armada's key id files. May block, and gives UNAVAILABLE if the cluster is
  // down.
  [[nodiscard]] Result<Identity> check(const std::string& text, const net::Jwt& token,
                                       const std::string& offered_authority,
                                       const SignInAttempt& attempt);

 private:
  [[nodiscard]] const spec::ReviewingCluster* configured_cluster(const net::Jwt& token) const;
  [[nodiscard]] Result<spec::ReviewingCluster> mapped_cluster(const std::string& key_id) const;
  [[nodiscard]] Result<Identity> ask(const spec::ReviewingCluster& cluster, const std::string& text,
                                     Time now);

  spec::KubernetesAuthConfig config_;
  SecretMemory<Result<Identity>> verdicts_;
  // By URL. A cluster that hangs must not hold every worker thread.
  SecretMemory<bool> silent_clusters_;
  // Anybody can make up tokens, and each would cost the cluster a request.
  Throttle by_address_{50, std::chrono::seconds(1)};
};

}  // namespace berth::server
