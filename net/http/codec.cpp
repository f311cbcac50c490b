#include "net/http/codec.h"

#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/serializer.hpp>

#include "model/text.h"
#include "net/transport/limits.h"

namespace berth::net {

namespace beast = boost::beast;

// Beast's own request parser would reserve whatever length a client declares.
class RequestParser::Reader final : public beast::http::basic_parser<true> {
 public:
  IncomingRequest request;
  // Beast limits only the part of the head that it has yet to parse.
  std::size_t head_bytes = 0;

 private:
  using Text = beast::string_view;
  using Problem = beast::error_code;

  void on_request_impl(beast::http::verb, Text verb, Text target, int version, Problem&) override {
    request.verb = verb;
    request.path = target.substr(0, target.find('?'));
    if (request.path.size() < target.size()) request.query = target.substr(request.path.size() + 1);
    request.takes_chunks = version >= 11;
  }

  void on_field_impl(beast::http::field, Text name, Text value, Problem&) override {
    // A trailer must not pass for a header.
    if (in_body_) return;
    const auto [header, first] = request.headers.try_emplace(lower_case(name));
    if (!first) header->second += ", ";
    header->second += std::string_view(value);
  }

  void on_header_impl(Problem& problem) override {
    in_body_ = true;
    request.keep_alive = keep_alive();
    // Beast would take this for a request without a body, and the body for the next request.
    if (!chunked() && request.headers.contains("transfer-encoding")) {
      problem = beast::http::error::bad_transfer_encoding;
    }
  }

  std::size_t on_body_impl(Text part, Problem&) override {
    request.body += std::string_view(part);
    return part.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text part, Problem& problem) override {
    return on_body_impl(part, problem);
  }

  void on_response_impl(int, Text, int, Problem&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Problem&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Problem&) override {}
  void on_finish_impl(Problem&) override {}

  bool in_body_ = false;
};

namespace {

HttpRefusal refusal_for(const beast::error_code& problem) {
  if (problem == beast::http::error::body_limit) {
    return {413, fmt::format("the body is over the limit of {} bytes; send it in smaller parts",
                             max_request_bytes)};
  }
  if (problem == beast::http::error::header_limit) {
    return {431, fmt::format("the headers are over the limit of {} bytes", max_header_bytes)};
  }
  return {400, fmt::format("this is not an HTTP/1.1 request ({}); gRPC has a port of its own",
                           problem.message())};
}

}  // namespace

RequestParser::RequestParser() : reader_(std::make_unique<Reader>()) {
  reader_->header_limit(max_header_bytes);
  reader_->body_limit(max_request_bytes);
}

RequestParser::~RequestParser() = default;

tl::expected<void, HttpRefusal> RequestParser::consume(std::string& input) {
  std::size_t taken = 0;
  beast::error_code problem;
  while (!problem && taken < input.size() && !reader_->is_done()) {
    const bool in_head = !has_head();
    const std::size_t bytes = reader_->put(
        boost::asio::const_buffer(input.data() + taken, input.size() - taken), problem);
    taken += bytes;
    if (in_head) reader_->head_bytes += bytes;
    if (reader_->head_bytes > max_header_bytes) problem = beast::http::error::header_limit;
  }
  input.erase(0, taken);
  if (problem == beast::http::error::need_more) {
    // Beast sets no limit on a chunk's own header, or on trailers.
    if (input.size() <= max_header_bytes) return {};
    problem = beast::http::error::header_limit;
  }
  if (problem) return tl::unexpected(refusal_for(problem));
  return {};
}

bool RequestParser::has_head() const { return reader_->is_header_done(); }

bool RequestParser::complete() const { return reader_->is_done(); }

IncomingRequest& RequestParser::request() { return reader_->request; }

// Beast's serializer, writing to a string, since the connection sends from another thread.
class SerializedReply {
 public:
  explicit SerializedReply(bool head_only) : head_only_(head_only) { serializer_.split(true); }

  beast::http::response<beast::http::buffer_body> message;

  [[nodiscard]] bool complete() {
    return head_only_ ? serializer_.is_header_done() : serializer_.is_done();
  }

  // These give all that has not been given yet, the head included.
  std::string with_part(std::string_view body) { return serialize(body, true); }
  std::string with_last_part(std::string_view body) { return serialize(body, false); }

 private:
  std::string serialize(std::string_view body, bool more) {
    // Beast only reads it.
    void* const data = body.empty() ? nullptr : const_cast<char*>(body.data());
    message.body() = {.data = data, .size = body.size(), .more = more};
    std::string bytes;
    const auto take = [&](beast::error_code&, const auto& buffers) {
      const std::size_t before = bytes.size();
      for (const boost::asio::const_buffer buffer : beast::buffers_range_ref(buffers)) {
        bytes.append(static_cast<const char*>(buffer.data()), buffer.size());
      }
      serializer_.consume(bytes.size() - before);
    };
    // Its only error is that it needs the next part.
    for (beast::error_code hungry; !hungry && !complete();) serializer_.next(hungry, take);
    return bytes;
  }

  beast::http::response_serializer<beast::http::buffer_body> serializer_{message};
  bool head_only_;
};

ReplyWriter::ReplyWriter(const IncomingRequest& request)
    : reply_(std::make_unique<SerializedReply>(request.verb == "HEAD")),
      keep_alive_(request.keep_alive),
      takes_chunks_(request.takes_chunks) {}

ReplyWriter::~ReplyWriter() = default;

void ReplyWriter::add_header(std::string_view name, std::string_view value) {
  // Beast throws at a value whose length, with the line's end, does not fit in 16 bits.
  constexpr std::size_t max_value_bytes = 0xffff - 2;
  if (value.size() > max_value_bytes) return;
  std::string one_line(value);
  std::erase_if(one_line, [](char c) { return c == '\r' || c == '\n' || c == '\0'; });
  reply_->message.insert(name, one_line);
}

std::string ReplyWriter::whole(int status, std::string_view content_type, std::string_view body) {
  if (beast::http::int_to_status(status) != beast::http::status::no_content) {
    reply_->message.content_length(body.size());
  }
  set_head(status, content_type);
  return reply_->with_last_part(body);
}

std::string ReplyWriter::begin(int status, std::string_view content_type) {
  // Without chunks, only the end of the connection can mark the end of the reply.
  keep_alive_ = keep_alive_ && takes_chunks_;
  reply_->message.chunked(takes_chunks_);
  set_head(status, content_type);
  return reply_->with_part({});
}

std::string ReplyWriter::part(std::string_view bytes) { return reply_->with_part(bytes); }

std::string ReplyWriter::end() { return reply_->with_last_part({}); }

bool ReplyWriter::complete() const { return reply_->complete(); }

void ReplyWriter::set_head(int status, std::string_view content_type) {
  auto& message = reply_->message;
  message.result(status);
  // Beast's keep_alive() would leave it unsaid, and an HTTP/1.0 client needs to be told.
  message.set(beast::http::field::connection, keep_alive_ ? "keep-alive" : "close");
  if (!content_type.empty()) message.set(beast::http::field::content_type, content_type);
  message.set("X-Content-Type-Options", "nosniff");
}

std::string continue_reply() {
  SerializedReply reply(/*head_only=*/true);
  reply.message.result(beast::http::status::continue_);
  return reply.with_last_part({});
}

}  // namespace berth::net
