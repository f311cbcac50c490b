#include "net/http/exchange.h"

#include <algorithm>
#include <utility>

namespace berth::net {

HttpExchange::HttpExchange(IncomingRequest request, std::function<void()> wake)
    : request_(std::move(request)), wake_(std::move(wake)), reply_(request_) {}

void HttpExchange::add_header(std::string_view name, std::string_view value) {
  const std::lock_guard lock(mutex_);
  if (phase_ == Phase::fresh) reply_.add_header(name, value);
}

void HttpExchange::respond(int status, std::string_view content_type, std::string_view body) {
  const std::lock_guard lock(mutex_);
  if (phase_ == Phase::fresh) put(reply_.whole(status, content_type, body));
}

void HttpExchange::begin(int status, std::string_view content_type) {
  const std::lock_guard lock(mutex_);
  if (phase_ == Phase::fresh) put(reply_.begin(status, content_type));
}

void HttpExchange::write(std::string_view part) {
  const std::lock_guard lock(mutex_);
  // An empty chunk would end the reply.
  if (phase_ == Phase::streaming && !part.empty()) put(reply_.part(part));
}

void HttpExchange::end() {
  const std::lock_guard lock(mutex_);
  if (phase_ == Phase::streaming) put(reply_.end());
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
  return reply_.keeps_connection();
}

void HttpExchange::abandon() {
  const std::lock_guard lock(mutex_);
  phase_ = Phase::complete;
  wake_ = nullptr;
  output_ = std::string();
  backlog_bytes_ = 0;
}

void HttpExchange::put(std::string bytes) {
  backlog_bytes_ += bytes.size();
  if (output_.empty()) {
    output_ = std::move(bytes);
  } else {
    output_ += bytes;
  }
  phase_ = reply_.complete() ? Phase::complete : Phase::streaming;
  if (!std::exchange(woken_, true)) wake_();
}

}  // namespace berth::net
