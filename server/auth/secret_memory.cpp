#include "server/auth/secret_memory.h"

#include <array>

#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "model/error.h"

namespace berth::server {

std::string fingerprint(std::string_view secret) {
  static const auto key = [] {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
    BERTH_CHECK(RAND_bytes(bytes.data(), bytes.size()) == 1);
    return bytes;
  }();
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  BERTH_CHECK(HMAC(EVP_sha256(), key.data(), key.size(),
                   reinterpret_cast<const unsigned char*>(secret.data()), secret.size(),
                   reinterpret_cast<unsigned char*>(digest.data()), nullptr) != nullptr);
  return digest;
}

}  // namespace berth::server
