#include "server/auth/token_review.h"

#include <algorithm>
#include <cctype>

#include "model/text.h"
#include "net/http/client.h"
#include "net/identity/jwt.h"
#include "net/text/json_text.h"
#include "os/files.h"
#include "os/log.h"

namespace berth::server {
namespace {

constexpr Duration review_lifetime = std::chrono::minutes(1);
constexpr Duration review_timeout = std::chrono::seconds(4);

Result<std::string> read_one_line(const std::filesystem::path& path) {
  BERTH_ASSIGN(std::string text, os::read_file(path, 1 << 16));
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text;
}

Result<net::HttpClientResponse> post_review(const spec::ReviewingCluster& cluster,
                                            const std::string& token) {
  // Read each time, because Kubernetes rotates it.
  BERTH_ASSIGN(const std::string credential,
               cluster.token_file.empty() ? token : read_one_line(cluster.token_file));
  const nlohmann::json review{{"apiVersion", "authentication.k8s.io/v1"},
                              {"kind", "TokenReview"},
                              {"spec", {{"token", token}, {"audiences", cluster.audiences}}}};
  const std::string base = without_final_slashes(cluster.url);
  return net::HttpClient({.ca_pem = cluster.certificate_authority})
      .send({.method = "POST",
             .url = base + "/apis/authentication.k8s.io/v1/tokenreviews",
             .headers = {{"Authorization", "Bearer " + credential},
                         {"Content-Type", "application/json"}},
             .body = review.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
             .timeout = review_timeout});
}

Result<Identity> read_review(const nlohmann::json& status, const spec::ReviewingCluster& cluster) {
  if (net::member(status, "authenticated") != true) {
    return fail(ErrorCode::unauthenticated, "the token's cluster does not accept it");
  }
  const auto audiences = net::texts_member(status, "audiences");
  if (!cluster.audiences.empty() &&
      std::ranges::find_first_of(audiences, cluster.audiences) == audiences.end()) {
    return fail(ErrorCode::unauthenticated, "the token is for another audience than this server");
  }
  // A cluster vouches for its service accounts only, so that whoever runs it cannot have it name
  // one of Berth's administrators.
  const nlohmann::json& user = net::member(status, "user");
  Identity identity{.user = net::text_member(user, "username"),
                    .groups = net::texts_member(user, "groups")};
  if (!identity.user.starts_with("system:serviceaccount:")) {
    return fail(ErrorCode::unauthenticated, "the token is not a service account's");
  }
  std::erase_if(identity.groups, [](const std::string& group) {
    return !group.starts_with("system:serviceaccounts");
  });
  // Armada's configurations grant permissions to a group of the account's own name.
  identity.groups.push_back(identity.user);
  return identity;
}

}  // namespace

Result<Identity> TokenReview::check(const std::string& text, const net::Jwt& token,
                                    const std::string& offered_authority,
                                    const SignInAttempt& attempt) {
  const Time now = attempt.now;
  const auto expires = token.time("exp");
  if (!expires) {
    return fail(ErrorCode::unauthenticated, "the token has no expiry time; use a projected token");
  }
  if (*expires <= now) {
    return fail(ErrorCode::unauthenticated, "the token expired at {}", format_time(*expires));
  }
  if (auto verdict = verdicts_.recall(text, now)) return std::move(*verdict);
  if (!attempt.may_block) return would_block();

  const spec::ReviewingCluster* const configured = configured_cluster(token);
  BERTH_ASSIGN(auto cluster, configured != nullptr ? *configured : mapped_cluster(token.key_id));
  if (configured == nullptr) cluster.certificate_authority = offered_authority;
  BERTH_TRY(by_address_.check(attempt.address, now));

  Result<Identity> verdict = ask(cluster, text, now);
  if (verdict) {
    // Accounts have the same names in every cluster, so the cluster decides, not the name.
    if (configured != nullptr) verdict->executors = cluster.executors;
    verdicts_.remember(text, verdict, std::min(*expires, now + review_lifetime), now);
  } else if (verdict.error().code == ErrorCode::unauthenticated) {
    by_address_.count_failure(attempt.address, now);
    verdicts_.remember(text, verdict, now + config_.invalid_token_expiry, now);
  }
  return verdict;
}

const spec::ReviewingCluster* TokenReview::configured_cluster(const net::Jwt& token) const {
  const std::string issuer = net::text_member(token.claims, "iss");
  const auto found = std::ranges::find_if(config_.clusters, [&](const auto& cluster) {
    return cluster.issuer == issuer &&
           (cluster.key_ids.empty() || std::ranges::count(cluster.key_ids, token.key_id) > 0);
  });
  return found == config_.clusters.end() ? nullptr : &*found;
}

Result<spec::ReviewingCluster> TokenReview::mapped_cluster(const std::string& key_id) const {
  // The id becomes part of a path.
  const bool is_plain = !key_id.empty() && std::ranges::all_of(key_id, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  });
  if (is_plain && !config_.kid_mapping_prefix.empty()) {
    const auto url = read_one_line(config_.kid_mapping_prefix + key_id);
    if (url && url->starts_with("https://")) return spec::ReviewingCluster{.url = *url};
  }
  return fail(ErrorCode::unauthenticated,
              "the token is from no issuer or cluster that this server trusts");
}

Result<Identity> TokenReview::ask(const spec::ReviewingCluster& cluster, const std::string& text,
                                  Time now) {
  const auto unchecked =
      fail(ErrorCode::unavailable,
           "the token cannot be checked, because its cluster gives no review; try again later");
  if (silent_clusters_.recall(cluster.url, now)) return unchecked;

  const auto response = post_review(cluster, text);
  if (response && response->ok()) {
    const nlohmann::json review = net::parse_leniently(response->body);
    return read_review(net::member(review, "status"), cluster);
  }
  if (response && cluster.token_file.empty() && response->status == 401) {
    return read_review({}, cluster);
  }
  if (response && cluster.token_file.empty() && response->status == 403) {
    return fail(ErrorCode::unauthenticated,
                "the token's account may not create tokenreviews in its cluster; bind it to the "
                "role system:auth-delegator");
  }
  if (!response && response.error().code == ErrorCode::deadline_exceeded) {
    silent_clusters_.remember(cluster.url, true, now + 4 * review_timeout, now);
  }
  log::error(
      "cannot have a token reviewed",
      {{"cluster", cluster.url},
       {"reason", response ? fmt::format("HTTP {}", response->status) : response.error().message}});
  return unchecked;
}

}  // namespace berth::server
