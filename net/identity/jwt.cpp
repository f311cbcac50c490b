#include "net/identity/jwt.h"

#include <algorithm>
#include <array>

#include <openssl/bn.h>
#include <openssl/core_names.h>
#include <openssl/ecdsa.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include "model/text.h"
#include "net/text/encoding.h"
#include "net/text/json_text.h"

// On OpenSSL itself, because cpp-jwt reads no key sets and lacks PS and EdDSA.

namespace berth::net {
namespace {

struct JwsAlgorithm {
  std::string_view name;
  std::string_view family;
  const char* digest;
  // For ECDSA, the length of each half of a signature.
  std::size_t number_bytes = 0;
};

constexpr std::array<JwsAlgorithm, 10> jws_algorithms{{
    {"RS256", "RSA", "SHA256"},
    {"RS384", "RSA", "SHA384"},
    {"RS512", "RSA", "SHA512"},
    {"PS256", "RSA", "SHA256"},
    {"PS384", "RSA", "SHA384"},
    {"PS512", "RSA", "SHA512"},
    {"ES256", "P-256", "SHA256", 32},
    {"ES384", "P-384", "SHA384", 48},
    {"ES512", "P-521", "SHA512", 66},
    {"EdDSA", "Ed25519", nullptr},
}};

const JwsAlgorithm* find_jws_algorithm(std::string_view name) {
  const auto* const found = std::ranges::find(jws_algorithms, name, &JwsAlgorithm::name);
  return found == jws_algorithms.end() ? nullptr : found;
}

template <typename T>
std::unique_ptr<T, void (*)(T*)> owning(T* object, void (*release)(T*)) {
  return {object, release};
}

const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

BIGNUM* big_number(std::string_view bytes) {
  return BN_bin2bn(octets(bytes), static_cast<int>(bytes.size()), nullptr);
}

EVP_PKEY* build_public_key(const char* type, OSSL_PARAM_BLD* builder) {
  const auto parameters = owning(OSSL_PARAM_BLD_to_param(builder), OSSL_PARAM_free);
  const auto context =
      owning(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr), EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  if (parameters && context && EVP_PKEY_fromdata_init(context.get()) == 1) {
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  }
  return key;
}

// Null if the key is malformed or of an unknown family.
EVP_PKEY* import_web_key(const nlohmann::json& entry, const std::string& family) {
  const auto part = [&](const char* name) {
    return from_base64url(text_member(entry, name)).value_or("");
  };
  const auto builder = owning(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  if (family == "RSA") {
    const auto modulus = owning(big_number(part("n")), BN_free);
    const auto exponent = owning(big_number(part("e")), BN_free);
    if (BN_num_bits(modulus.get()) < 2048) return nullptr;
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
    return build_public_key("RSA", builder.get());
  }
  if (family == "Ed25519") {
    const std::string point = part("x");
    return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, octets(point), point.size());
  }
  if (!family.starts_with("P-")) return nullptr;
  const std::string point = "\x04" + part("x") + part("y");
  OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, family.c_str(), 0);
  OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(),
                                   point.size());
  return build_public_key("EC", builder.get());
}

// A token has ECDSA's two numbers side by side, where OpenSSL wants ASN.1.
std::string ecdsa_to_der(std::string_view signature, std::size_t number_bytes) {
  if (signature.size() != 2 * number_bytes) return "";
  const auto pair = owning(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(pair.get(), big_number(signature.substr(0, number_bytes)),
                 big_number(signature.substr(number_bytes)));
  std::string der(std::max(0, i2d_ECDSA_SIG(pair.get(), nullptr)), '\0');
  auto* out = reinterpret_cast<unsigned char*>(der.data());
  i2d_ECDSA_SIG(pair.get(), &out);
  return der;
}

bool signature_holds(const Jwt& token, const JwsAlgorithm& algorithm, EVP_PKEY* key) {
  const auto context = owning(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_PKEY_CTX* settings = nullptr;
  if (EVP_DigestVerifyInit_ex(context.get(), &settings, algorithm.digest, nullptr, nullptr, key,
                              nullptr) != 1) {
    return false;
  }
  if (algorithm.name.starts_with("PS") &&
      (EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) != 1 ||
       EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, RSA_PSS_SALTLEN_DIGEST) != 1)) {
    return false;
  }
  const std::string signature = algorithm.number_bytes == 0
                                    ? token.signature
                                    : ecdsa_to_der(token.signature, algorithm.number_bytes);
  return EVP_DigestVerify(context.get(), octets(signature), signature.size(),
                          octets(token.signed_part), token.signed_part.size()) == 1;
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
    key.key.reset(import_web_key(entry, key.family), EVP_PKEY_free);
    if (key.key) keys.push_back(std::move(key));
  }
  ERR_clear_error();
  return keys;
}

bool is_signed_by(const Jwt& token, const SigningKey& key) {
  const JwsAlgorithm* const algorithm = find_jws_algorithm(token.algorithm);
  if (algorithm == nullptr || algorithm->family != key.family) return false;
  if (!key.algorithm.empty() && key.algorithm != token.algorithm) return false;
  const bool holds = signature_holds(token, *algorithm, key.key.get());
  ERR_clear_error();
  return holds;
}

}  // namespace berth::net
