#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <tl/expected.hpp>

#include "net/http/exchange.h"

namespace berth::net {

struct HttpRefusal {
  int status = 0;
  std::string message;
};

// Reads one HTTP/1 request from the bytes of a connection, within net/transport/limits.h.
class RequestParser {
 public:
  RequestParser();
  ~RequestParser();
  RequestParser(const RequestParser&) = delete;
  RequestParser& operator=(const RequestParser&) = delete;

  // Takes what it can from the front of `input`, and nothing past the end of the request.
  [[nodiscard]] tl::expected<void, HttpRefusal> consume(std::string& input);

  [[nodiscard]] bool has_head() const;
  [[nodiscard]] bool complete() const;
  // As much as has been read.
  [[nodiscard]] IncomingRequest& request();

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

// "Not Found" for 404.
[[nodiscard]] std::string_view reason_phrase(int status);

}  // namespace berth::net
