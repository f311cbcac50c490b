#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/time.h"

namespace berth::server {

// Who a credential shows its bearer to be.
struct Identity {
  std::string user;
  std::vector<std::string> groups;
  // From an OpenID token: its scopes, and the names of its claims that do not say no.
  std::vector<std::string> scopes;
  std::vector<std::string> claims;
  // Set where the way of signing in decides which executors the user may speak for.
  std::optional<std::vector<std::string>> executors;
  bool is_anonymous = false;
  bool has_every_right = false;
};

// The circumstances of one check of a credential.
struct SignInAttempt {
  // The client's, without the port.
  std::string address;
  Time now;
  // If not, a credential that needs a slow hash or another server fails, and that is not counted.
  bool may_block = true;
};

[[nodiscard]] inline tl::unexpected<Error> would_block() {
  return fail(ErrorCode::unavailable, "the credential cannot be checked without a wait");
}

}  // namespace berth::server
