#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "kube/access.h"

namespace berth::kube {

// What one request is sent with.
struct Credential {
  // Holds the client certificate, if there is one.
  std::shared_ptr<const net::HttpClient> http;
  std::string token;
};

// Keeps credentials fresh, from a token file or an exec plugin. Thread-safe.
class Credentials {
 public:
  // `access` must outlive this.
  explicit Credentials(const Access& access);

  [[nodiscard]] Result<Credential> current();

  // The server refused `used`. Returns whether another try might go better.
  bool discard(const Credential& used);

 private:
  [[nodiscard]] Status read_token_file(Time now);
  [[nodiscard]] Status run_plugin(const ExecPlugin& plugin, Time now);

  const Access& access_;
  std::mutex mutex_;
  Credential credential_;
  // The outcome of the last renewal, which stands until `renew_at_`.
  Status renewal_;
  Time renew_at_;
};

}  // namespace berth::kube
