#include "net/identity/jwt.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include <cjose/jws.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include "model/text.h"
#include "net/text/encoding.h"
#include "net/text/json_text.h"

// cjose imports the keys and checks the signatures. What is left here is which of them to trust.

namespace berth::net {
namespace {

struct JwsAlgorithm {
  std::string_view name;
  std::string_view family;
  // For ECDSA, where some releases of cjose overlook bytes that were added to a signature.
  std::optional<std::size_t> signature_bytes{};
};

constexpr std::array<JwsAlgorithm, 10> jws_algorithms{{
    {"RS256", "RSA"},
    {"RS384", "RSA"},
    {"RS512", "RSA"},
    {"PS256", "RSA"},
    {"PS384", "RSA"},
    {"PS512", "RSA"},
    {"ES256", "P-256", 64},
    {"ES384", "P-384", 96},
    {"ES512", "P-521", 132},
    {"EdDSA", "Ed25519"},
}};

constexpr std::size_t least_rsa_bits = 2048;

const JwsAlgorithm* find_jws_algorithm(std::string_view name) {
  const auto* const found = std::ranges::find(jws_algorithms, name, &JwsAlgorithm::name);
  return found == jws_algorithms.end() ? nullptr : found;
}

// cjose rounds a key's size up to whole bytes.
std::size_t significant_bits(std::string_view number) {
  const std::size_t first = number.find_first_not_of('\0');
  if (first == std::string_view::npos) return 0;
  return 8 * (number.size() - first - 1) + std::bit_width(static_cast<std::uint8_t>(number[first]));
}

SignatureCheck check_by_cjose(const nlohmann::json& web_key) {
  const std::string text = web_key.dump();
  cjose_jwk_t* const imported = cjose_jwk_import(text.data(), text.size(), nullptr);
  if (imported == nullptr) return nullptr;
  return [key = std::shared_ptr<cjose_jwk_t>(imported, cjose_jwk_release)](const Jwt& token) {
    const std::string compact = token.signed_part + '.' + to_base64url(token.signature);
    const std::unique_ptr<cjose_jws_t, decltype(&cjose_jws_release)> message(
        cjose_jws_import(compact.data(), compact.size(), nullptr), &cjose_jws_release);
    return message && cjose_jws_verify(message.get(), key.get(), nullptr);
  };
}

const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// cjose lacks EdDSA. Rhonabwy has it, but would bring a second libcurl and its own logging.
SignatureCheck check_by_ed25519(std::string_view point) {
  const std::shared_ptr<EVP_PKEY> key(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, octets(point), point.size()),
      EVP_PKEY_free);
  if (!key) return nullptr;
  return [key](const Jwt& token) {
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                          &EVP_MD_CTX_free);
    return EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
           EVP_DigestVerify(context.get(), octets(token.signature), token.signature.size(),
                            octets(token.signed_part), token.signed_part.size()) == 1;
  };
}

// Null if the key is malformed, weak or of an unknown family. Only its public numbers are read.
SignatureCheck import_web_key(const nlohmann::json& entry, const std::string& family) {
  const auto bytes = [&](const char* name) {
    return from_base64url(text_member(entry, name)).value_or("");
  };
  const auto number = [&](const char* name) { return to_base64url(bytes(name)); };
  if (family == "Ed25519") return check_by_ed25519(bytes("x"));
  if (family != "RSA") {
    return check_by_cjose({{"kty", "EC"}, {"crv", family}, {"x", number("x")}, {"y", number("y")}});
  }
  if (significant_bits(bytes("n")) < least_rsa_bits) return nullptr;
  return check_by_cjose({{"kty", "RSA"}, {"n", number("n")}, {"e", number("e")}});
}

}  // namespace

std::optional<Time> Jwt::time(const std::string& claim) const {
  constexpr double far_future_seconds = 1e11;
  const auto seconds = number_member(claims, claim);
  if (!seconds) return std::nullopt;
  return Time(
      Duration(static_cast<std::int64_t>(std::clamp(*seconds, 0.0, far_future_seconds) * 1e3)));
}

Result<Jwt> parse_jwt(std::string_view token) {
  const auto malformed = fail(ErrorCode::unauthenticated, "the token is not a JSON Web Token");
  if (std::ranges::count(token, '.') != 2) return malformed;
  const std::size_t first = token.find('.');
  const std::size_t second = token.rfind('.');
  const auto decode = [&](std::size_t from, std::size_t to) {
    return from_base64url(token.substr(from, to - from)).value_or("");
  };
  const nlohmann::json header = parse_leniently(decode(0, first));
  Jwt jwt{.algorithm = text_member(header, "alg"),
          .key_id = text_member(header, "kid"),
          .claims = parse_leniently(decode(first + 1, second)),
          .signed_part = std::string(token.substr(0, second)),
          .signature = decode(second + 1, token.size())};
  if (!header.is_object() || !jwt.claims.is_object()) return malformed;
  if (find_jws_algorithm(jwt.algorithm) == nullptr) {
    return fail(ErrorCode::unauthenticated,
                "the token's algorithm \"{}\" is not accepted; it must be signed with RSA, ECDSA "
                "or EdDSA",
                printable(clean_text(jwt.algorithm, 20)));
  }
  if (header.contains("crit")) {
    return fail(ErrorCode::unauthenticated, "the token needs an extension (crit) that Berth lacks");
  }
  return jwt;
}

std::vector<SigningKey> parse_key_set(const std::string& json) {
  std::vector<SigningKey> keys;
  const nlohmann::json set = parse_leniently(json);
  for (const nlohmann::json& entry : member(set, "keys")) {
    const std::string use = text_member(entry, "use");
    if (!use.empty() && use != "sig") continue;
    SigningKey key{.id = text_member(entry, "kid"),
                   .family = text_member(entry, "kty") == "RSA" ? "RSA" : text_member(entry, "crv"),
                   .algorithm = text_member(entry, "alg")};
    key.check = import_web_key(entry, key.family);
    if (key.check) keys.push_back(std::move(key));
  }
  ERR_clear_error();
  return keys;
}

bool is_signed_by(const Jwt& token, const SigningKey& key) {
  const JwsAlgorithm* const algorithm = find_jws_algorithm(token.algorithm);
  if (algorithm == nullptr || algorithm->family != key.family) return false;
  if (!key.algorithm.empty() && key.algorithm != token.algorithm) return false;
  if (algorithm->signature_bytes && token.signature.size() != *algorithm->signature_bytes)
    return false;
  const bool holds = key.check(token);
  ERR_clear_error();
  return holds;
}

}  // namespace berth::net
