#pragma once

#include <map>
#include <string>
#include <string_view>

#include "server/auth/identity.h"
#include "server/auth/throttle.h"
#include "spec/configuration/auth_config.h"

namespace berth::server {

// A salted hash, by the strongest method of the system's crypt(3), which `Passwords` can check.
[[nodiscard]] Result<std::string> make_password_hash(const std::string& password);

// Checks basic credentials. Thread-safe.
class Passwords {
 public:
  using Users = std::map<std::string, spec::BasicUser, std::less<>>;

  explicit Passwords(Users users);

  // Fails, naming the user, if a hash is one that no password could match.
  [[nodiscard]] Status validate() const;

  // `credentials` is the base64 of "user:password". A wrong name and a wrong password get the
  // same answer.
  [[nodiscard]] Result<Identity> check(std::string_view credentials, const SignInAttempt& attempt);

 private:
  [[nodiscard]] bool matches(const std::string& name, const std::string& password) const;

  Users users_;
  // Hashed in place of a missing hash, so that time does not tell which names exist.
  std::string decoy_hash_;
  // Hashes are slow on purpose, and every call carries the password.
  SecretMemory<bool> accepted_;
  Throttle by_user_and_address_{10, std::chrono::seconds(6)};
  Throttle by_address_{50, std::chrono::seconds(1)};
};

}  // namespace berth::server
