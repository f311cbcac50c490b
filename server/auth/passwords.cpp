#include "server/auth/passwords.h"

#include <crypt.h>

#include <array>
#include <memory>

#include "net/text/encoding.h"

namespace berth::server {
namespace {

// Empty if `like` names no usable method and salt.
std::string hash_password(const std::string& password, const std::string& like) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* const hash =
      crypt_rn(password.c_str(), like.c_str(), scratch.get(), sizeof(crypt_data));
  return hash == nullptr ? "" : hash;
}

}  // namespace

Result<std::string> make_password_hash(const std::string& password) {
  if (password.empty() || password.size() >= CRYPT_MAX_PASSPHRASE_SIZE ||
      password.find_first_of(std::string_view("\n\0", 2)) != std::string::npos) {
    return invalid("a password must be one line of 1 to {} bytes", CRYPT_MAX_PASSPHRASE_SIZE - 1);
  }
  std::array<char, CRYPT_GENSALT_OUTPUT_SIZE> salt{};
  crypt_gensalt_rn(nullptr, 0, nullptr, 0, salt.data(), salt.size());
  std::string hash = hash_password(password, salt.data());
  if (hash.empty()) return fail(ErrorCode::internal, "the system's crypt(3) made no hash");
  return hash;
}

Passwords::Passwords(Users users) : users_(std::move(users)) {
  for (const auto& [name, user] : users_) {
    if (user.hashed) decoy_hash_ = user.password;
  }
}

Status Passwords::validate() const {
  for (const auto& [name, user] : users_) {
    if (user.hashed && hash_password("", user.password).size() != user.password.size()) {
      return invalid("auth.basicAuth.users.{}: the password hash is damaged; make it again", name);
    }
  }
  return {};
}

bool Passwords::matches(const std::string& name, const std::string& password) const {
  const auto user = users_.find(name);
  const bool known = user != users_.end();
  const bool hashed = known && user->second.hashed;
  const std::string hash = hash_password(password, hashed ? user->second.password : decoy_hash_);
  // crypt would stop reading at a NUL.
  return known && password.find('\0') == std::string::npos &&
         fingerprint(hashed ? hash : password) == fingerprint(user->second.password);
}

Result<Identity> Passwords::check(std::string_view credentials, const SignInAttempt& attempt) {
  const std::string pair = net::from_base64(credentials).value_or("");
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) {
    return fail(ErrorCode::unauthenticated,
                "basic credentials must be the base64 of USER:PASSWORD");
  }
  const std::string name = pair.substr(0, colon);
  const std::string target = attempt.address + ' ' + name;
  // This comes before the memory of good passwords, which would otherwise confirm a guess.
  BERTH_TRY(by_user_and_address_.check(target, attempt.now));

  if (!accepted_.recall(pair, attempt.now)) {
    if (!attempt.may_block) return would_block();
    // Users who are known to be good pass a throttled address, which a proxy may share among many.
    if (const Status allowed = by_address_.check(attempt.address, attempt.now); !allowed) {
      if (users_.contains(name)) by_user_and_address_.count_failure(target, attempt.now);
      return fail(allowed.error());
    }
    if (!matches(name, pair.substr(colon + 1))) {
      by_user_and_address_.count_failure(target, attempt.now);
      by_address_.count_failure(attempt.address, attempt.now);
      return fail(ErrorCode::unauthenticated, "the user name or the password is wrong");
    }
    accepted_.remember(pair, true, Time::max(), attempt.now);
  }
  return Identity{.user = name, .groups = users_.at(name).groups};
}

}  // namespace berth::server
