#include "net/http/codec.h"

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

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

std::string_view reason_phrase(int status) {
  return beast::http::obsolete_reason(beast::http::int_to_status(status));
}

}  // namespace berth::net
