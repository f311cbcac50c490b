#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/error.h"
#include "model/time.h"

namespace berth::net {

struct HttpClientOptions {
  // If given, the only authorities that are trusted. Otherwise the system's are.
  std::string ca_pem;
  std::string certificate_pem;
  std::string key_pem;
  // The name that the server's certificate must bear, if not the URL's host.
  std::string server_name;
  bool skip_verification = false;
  // An http, https or socks5 URL, or empty for none. If unset, https_proxy, http_proxy and
  // no_proxy decide, except for loopback.
  std::optional<std::string> proxy;
  Duration connect_timeout = std::chrono::seconds(10);
};

struct HttpClientRequest {
  std::string method = "GET";
  std::string url;
  // A line break in a name or value is refused.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  // For the whole exchange. Zero sets no limit.
  Duration timeout = std::chrono::seconds(30);
  // Bounds what is collected in the response's `body`.
  std::size_t max_body_bytes = 16 << 20;
  // A request to stop ends the exchange at once.
  std::stop_token stop;
  // If set, takes the body of a 2xx response piece by piece, in place of the response's `body`.
  // Returning false ends the exchange early, which is not an error.
  std::function<bool(std::string_view)> on_data;
  // If set, is called when the headers of a 2xx response have come.
  std::function<void()> on_accepted;
};

struct HttpClientResponse {
  int status = 0;
  // Names are in lower case.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;

  [[nodiscard]] bool ok() const { return status >= 200 && status < 300; }
  // The first value of the header with this lower-case name, or empty.
  [[nodiscard]] std::string_view header(std::string_view name) const;
};

// A connection that is not for HTTP alone. Nothing in it blocks.
class RawConnection {
 public:
  virtual ~RawConnection() = default;

  [[nodiscard]] virtual int descriptor() const = 0;
  // Both give zero where they would have to wait, and nothing once the connection has ended. What
  // TLS has buffered does not show on the descriptor, so read until zero before polling it.
  [[nodiscard]] virtual std::optional<std::size_t> read(std::span<char> buffer) = 0;
  [[nodiscard]] virtual std::optional<std::size_t> write(std::string_view bytes) = 0;
};

// Blocking HTTP and HTTPS. Thread-safe: each call in flight has a connection of its own, which is
// kept for a later call. Redirects are not followed, so credentials go only where they were sent.
class HttpClient {
 public:
  explicit HttpClient(HttpClientOptions options = {});
  ~HttpClient();

  // Any HTTP status is a response. Errors name the server, and never a header, path or query:
  //   unavailable          no connection, or it broke
  //   deadline_exceeded    the timeout passed
  //   cancelled            a stop was requested
  //   failed_precondition  the server's certificate is not trusted, or ours is unusable
  //   resource_exhausted   the body is too large
  //   invalid_argument     a malformed URL or header
  [[nodiscard]] Result<HttpClientResponse> send(const HttpClientRequest& request) const;
  // To the URL's server, with the same TLS and proxy.
  [[nodiscard]] Result<std::unique_ptr<RawConnection>> connect(const std::string& url) const;

 private:
  struct Connections;
  HttpClientOptions options_;
  std::unique_ptr<Connections> connections_;
};

}  // namespace berth::net
