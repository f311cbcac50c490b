#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "model/error.h"

struct ssl_ctx_st;

namespace berth::net {

// A certificate chain and its private key, checked to belong together.
struct KeyPair {
  std::string chain_pem;
  std::string key_pem;
  // Serves this pair over TLS 1.2 or later.
  std::shared_ptr<ssl_ctx_st> context;
};

// The server's certificate, read again when its files change. Thread-safe.
class CertificateFiles {
 public:
  [[nodiscard]] static Result<std::shared_ptr<CertificateFiles>> open(
      const std::filesystem::path& certificate, const std::filesystem::path& key);

  // The newest good pair. Files that are half replaced, or broken, leave the last one in use.
  // The pointer changes only when the pair does.
  [[nodiscard]] std::shared_ptr<const KeyPair> current();

 private:
  Status reload();

  std::filesystem::path certificate_;
  std::filesystem::path key_;
  std::mutex mutex_;
  std::shared_ptr<const KeyPair> pair_;
  std::chrono::steady_clock::time_point checked_;
  std::string last_complaint_;
};

}  // namespace berth::net
