#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kube/access.h"
#include "kube/object.h"
#include "net/http/web_socket.h"

namespace berth::kube {

using Query = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method = "GET";
  std::string path;
  // Parameters with an empty value are left out.
  Query query;
  // JSON. With PATCH, a merge patch.
  std::string body;
  Impersonation act_as;
  // For each attempt.
  Duration timeout = std::chrono::seconds(30);
  std::stop_token stop;
  // If set, is called when the server has begun a successful answer.
  std::function<void()> on_accepted;
};

struct ClientOptions {
  // Further calls wait their turn. Streams are not counted.
  std::size_t max_in_flight = 32;
  // How long one call may wait in all on a server that sends Retry-After.
  Duration max_throttle_wait = std::chrono::seconds(30);
};

// Calls one API server. Thread-safe and blocking.
//
// A call is repeated when the server asks for that with Retry-After, and once with fresh
// credentials after a 401. Other failures are the caller's, with Kubernetes's own message:
//
//   invalid_argument    400, 413, 422     already_exists      409, for a name that is taken
//   unauthenticated     401               aborted             any other 409
//   permission_denied   403               out_of_range        410: list again
//   not_found           404               resource_exhausted  429
//   unavailable         5xx, or no answer. Other codes are as for net::HttpClient.
class Client {
 public:
  explicit Client(Access access, ClientOptions options = {});
  ~Client();

  [[nodiscard]] Result<Object> call(const Request& request) const;

  // Hands over the body as it comes, until it ends or `on_data` returns false. A timeout of zero
  // sets no limit.
  [[nodiscard]] Status stream(const Request& request,
                              const std::function<bool(std::string_view)>& on_data) const;

  // `protocols` is a list for Sec-WebSocket-Protocol. The socket is not null.
  [[nodiscard]] Result<net::WebSocket::Opened> open_socket(const Request& request,
                                                           const std::string& protocols) const;

  [[nodiscard]] const Access& access() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The error that an HTTP status and the Status object in its body stand for.
[[nodiscard]] Error to_error(int http_status, Value status);

}  // namespace berth::kube
