#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "net/http/client.h"

namespace berth::net {

// The client's end of a WebSocket with binary messages. Nothing in it blocks. Not thread-safe.
class WebSocket {
 public:
  struct Opened {
    // With the status 101 if the socket is not null.
    HttpClientResponse response;
    std::unique_ptr<WebSocket> socket;
  };

  // Sends a GET with the request's headers, and waits for the answer. A refusal is a response.
  [[nodiscard]] static Result<Opened> open(const HttpClient& client,
                                           const HttpClientRequest& request);
  virtual ~WebSocket() = default;

  [[nodiscard]] virtual int descriptor() const = 0;

  // Only queues the message.
  virtual void send(std::string_view message) = 0;
  [[nodiscard]] virtual bool has_unsent() const = 0;

  // Sends what it can, and reads while `may_read` allows. False once the other end has closed.
  [[nodiscard]] virtual bool exchange(const std::function<bool()>& may_read,
                                      const std::function<void(std::string_view)>& on_message) = 0;
};

}  // namespace berth::net
