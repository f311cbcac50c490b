#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <tl/expected.hpp>

#include "net/http/request.h"

// HTTP/1 messages from and to bytes. Beast is slow to compile, so only codec.cpp includes it.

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

class SerializedReply;

// Spells the reply to one request: either `whole`, or `begin`, any number of `part`s and `end`.
// Each gives the bytes to send next, and none may be called once the reply is complete.
class ReplyWriter {
 public:
  explicit ReplyWriter(const IncomingRequest& request);
  ~ReplyWriter();
  ReplyWriter(const ReplyWriter&) = delete;
  ReplyWriter& operator=(const ReplyWriter&) = delete;

  void add_header(std::string_view name, std::string_view value);
  [[nodiscard]] std::string whole(int status, std::string_view content_type, std::string_view body);
  [[nodiscard]] std::string begin(int status, std::string_view content_type);
  // `bytes` must not be empty.
  [[nodiscard]] std::string part(std::string_view bytes);
  [[nodiscard]] std::string end();

  // The reply to a HEAD request is complete after `begin`.
  [[nodiscard]] bool complete() const;
  [[nodiscard]] bool keeps_connection() const { return keep_alive_; }

 private:
  void set_head(int status, std::string_view content_type);

  std::unique_ptr<SerializedReply> reply_;
  bool keep_alive_;
  bool takes_chunks_;
};

// What a client that said "Expect: 100-continue" waits for.
[[nodiscard]] std::string continue_reply();

}  // namespace berth::net
