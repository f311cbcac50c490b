#include "net/http/exchange.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "net/http/codec.h"

namespace berth::net {

std::string_view IncomingRequest::header(std::string_view lower_case_name) const {
  const auto found = headers.find(lower_case_name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpExchange::HttpExchange(IncomingRequest request, std::function<void()> wake)
    : request_(std::move(request)), wake_(std::move(wake)), keep_alive_(request_.keep_alive) {}

void HttpExchange::add_header(std::string_view name, std::string_view value) {
  std::string one_line(value);
  std::erase_if(one_line, [](char c) { return c == '\r' || c == '\n' || c == '\0'; });
  const std::lock_guard lock(mutex_);
  extra_headers_ += fmt::format("{}: {}\r\n", name, one_line);
}

void HttpExchange::respond(int status, std::string_view content_type, std::string_view body) {
  constexpr int no_content = 204;
  const std::lock_guard lock(mutex_);
  if (phase_ != Phase::fresh) return;
  put_head(status, content_type,
           status == no_content ? "" : fmt::format("Content-Length: {}\r\n", body.size()));
  if (request_.verb != "HEAD") put(body);
  phase_ = Phase::complete;
  wake_once();
}

void HttpExchange::begin(int status, std::string_view content_type) {
  const std::lock_guard lock(mutex_);
  if (phase_ != Phase::fresh) return;
  // Without chunks, only the end of the connection can mark the end of the reply.
  keep_alive_ = keep_alive_ && request_.takes_chunks;
  put_head(status, content_type, request_.takes_chunks ? "Transfer-Encoding: chunked\r\n" : "");
  phase_ = request_.verb == "HEAD" ? Phase::complete : Phase::streaming;
  wake_once();
}

void HttpExchange::write(std::string_view part) {
  const std::lock_guard lock(mutex_);
  // An empty chunk would end the reply.
  if (phase_ != Phase::streaming || part.empty()) return;
  if (request_.takes_chunks) put(fmt::format("{:x}\r\n", part.size()));
  put(part);
  if (request_.takes_chunks) put("\r\n");
  wake_once();
}

void HttpExchange::end() {
  const std::lock_guard lock(mutex_);
  if (phase_ != Phase::streaming) return;
  if (request_.takes_chunks) put("0\r\n\r\n");
  phase_ = Phase::complete;
  wake_once();
}

std::size_t HttpExchange::backlog_bytes() const {
  const std::lock_guard lock(mutex_);
  return backlog_bytes_;
}

HttpExchange::Output HttpExchange::take_output() {
  const std::lock_guard lock(mutex_);
  woken_ = false;
  return {std::exchange(output_, {}), phase_ == Phase::complete};
}

void HttpExchange::mark_sent(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  backlog_bytes_ -= std::min(bytes, backlog_bytes_);
}

bool HttpExchange::keeps_connection() const {
  const std::lock_guard lock(mutex_);
  return keep_alive_;
}

void HttpExchange::abandon() {
  const std::lock_guard lock(mutex_);
  phase_ = Phase::complete;
  wake_ = nullptr;
  output_ = std::string();
  backlog_bytes_ = 0;
}

void HttpExchange::put(std::string_view bytes) {
  output_ += bytes;
  backlog_bytes_ += bytes.size();
}

void HttpExchange::put_head(int status, std::string_view content_type, std::string_view framing) {
  put(fmt::format("HTTP/1.1 {} {}\r\n{}{}Connection: {}\r\n", status, reason_phrase(status),
                  framing, extra_headers_, keep_alive_ ? "keep-alive" : "close"));
  if (!content_type.empty()) put(fmt::format("Content-Type: {}\r\n", content_type));
  put("X-Content-Type-Options: nosniff\r\n\r\n");
}

void HttpExchange::wake_once() {
  if (!std::exchange(woken_, true)) wake_();
}

}  // namespace berth::net
