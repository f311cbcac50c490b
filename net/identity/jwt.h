#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "model/error.h"
#include "model/time.h"

namespace berth::net {

// A JSON Web Token, taken apart but not yet believed.
struct Jwt {
  std::string algorithm;
  std::string key_id;
  nlohmann::json claims;
  std::string signed_part;
  std::string signature;

  // A claim such as "exp". Nothing if it is missing or not a number.
  [[nodiscard]] std::optional<Time> time(const std::string& claim) const;
};

// Refuses, as `unauthenticated`, all but tokens that name a public-key algorithm: RS, PS and ES
// with 256, 384 or 512 bits, and EdDSA.
[[nodiscard]] Result<Jwt> parse_jwt(std::string_view token);

// Only the arithmetic: `is_signed_by` also asks whether the key may sign with that algorithm.
using SignatureCheck = std::function<bool(const Jwt&)>;

struct SigningKey {
  std::string id;
  // "RSA", or the name of a curve.
  std::string family;
  // Empty allows any of the family.
  std::string algorithm;
  SignatureCheck check;
};

// The signing keys in a JSON Web Key Set. Other keys, and RSA keys under 2048 bits, are left out.
[[nodiscard]] std::vector<SigningKey> parse_key_set(const std::string& json);

[[nodiscard]] bool is_signed_by(const Jwt& token, const SigningKey& key);

}  // namespace berth::net
