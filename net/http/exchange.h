#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "net/http/codec.h"
#include "net/http/request.h"

namespace berth::net {

// One request and the reply to it, which is either `respond`, or `begin`, any number of `write`s
// and `end`. Thread-safe. Nothing blocks, and all is harmless once the client has gone.
class HttpExchange {
 public:
  // `wake` tells the connection that there is output to take.
  HttpExchange(IncomingRequest request, std::function<void()> wake);

  [[nodiscard]] const IncomingRequest& request() const { return request_; }
  // Leaves the request without it, so that a long call does not hold the memory.
  [[nodiscard]] std::string take_body() { return std::move(request_.body); }

  // Must come before the reply starts. Line breaks in `value` are dropped, and so is a header
  // of nearly 64 KiB or more.
  void add_header(std::string_view name, std::string_view value);
  void respond(int status, std::string_view content_type, std::string_view body);
  void begin(int status, std::string_view content_type);
  void write(std::string_view part);
  void end();
  // How much has been written but not yet taken by the client.
  [[nodiscard]] std::size_t backlog_bytes() const;

  // The rest is for the connection.
  struct Output {
    std::string bytes;
    bool last = false;
  };
  [[nodiscard]] Output take_output();
  void mark_sent(std::size_t bytes);
  [[nodiscard]] bool keeps_connection() const;
  // After this, `wake` is not called again.
  void abandon();

 private:
  enum class Phase : unsigned char { fresh, streaming, complete };

  // Requires the lock.
  void put(std::string bytes);

  IncomingRequest request_;
  mutable std::mutex mutex_;
  std::function<void()> wake_;
  bool woken_ = false;
  Phase phase_ = Phase::fresh;
  ReplyWriter reply_;
  std::string output_;
  std::size_t backlog_bytes_ = 0;
};

// Called on the server's I/O thread, so it must not block.
class HttpObserver {
 public:
  virtual ~HttpObserver() = default;

  // The backlog of an unfinished reply has become empty.
  virtual void on_drained() = 0;
  // The reply is out or the client has gone. Comes last, exactly once.
  virtual void on_closed() = 0;
};

// Runs on one of a few worker threads, so it may block for a moment. It may reply later, from
// any thread, and may return null.
using HttpHandler =
    std::function<std::shared_ptr<HttpObserver>(const std::shared_ptr<HttpExchange>&)>;

}  // namespace berth::net
