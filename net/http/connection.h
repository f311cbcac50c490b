#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include "model/text.h"
#include "net/http/codec.h"
#include "net/http/server.h"
#include "net/transport/limits.h"

// For server.cpp only: Asio is slow to compile.

namespace berth::net {

namespace asio = boost::asio;

class HttpConnection;

// What a server's connections share. One thread runs `io`, and only it touches a connection.
struct HttpCommons {
  HttpServerOptions options;
  asio::io_context io{1};
  asio::thread_pool workers{4};
  // For requests without a body, so that no probe waits behind a flood of uploads.
  asio::thread_pool light_workers{4};
  std::set<std::shared_ptr<HttpConnection>> connections;
  std::atomic<std::size_t> buffered_bytes = 0;
};

// Serves one request at a time. It goes on reading meanwhile, to notice a client that leaves.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
 public:
  HttpConnection(HttpCommons& commons, asio::ip::tcp::socket socket, std::string peer,
                 std::string local)
      : commons_(commons),
        socket_(std::move(socket)),
        timer_(commons.io),
        peer_(std::move(peer)),
        local_(std::move(local)) {}

  void start() {
    if (!commons_.options.certificate) {
      await_request();
      return;
    }
    SSL_CTX* const shared = commons_.options.certificate->current()->context.get();
    SSL_CTX_up_ref(shared);
    tls_context_.emplace(shared);
    tls_.emplace(socket_, *tls_context_);
    close_after(commons_.options.patience);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [self = shared_from_this()](const Problem& problem) {
                            problem ? self->close() : self->await_request();
                          });
  }

  void close() {
    if (!socket_.is_open()) return;
    Problem ignored;
    std::ignore = socket_.close(ignored);
    timer_.cancel();
    commons_.buffered_bytes -= std::exchange(body_bytes_, 0);
    end_exchange();
    commons_.connections.erase(shared_from_this());
  }

 private:
  using Problem = boost::system::error_code;
  using Completion = std::function<void(const Problem&, std::size_t)>;

  void close_after(Duration delay) {
    timer_.expires_after(delay);
    timer_.async_wait([self = shared_from_this()](const Problem& cancelled) {
      // The timer may have been set again while this completion was in line.
      if (!cancelled && self->timer_.expiry() <= std::chrono::steady_clock::now()) self->close();
    });
  }

  void wait_for_ever() { timer_.expires_at(std::chrono::steady_clock::time_point::max()); }

  void await_request() {
    if (!socket_.is_open()) return;
    close_after(commons_.options.patience);
    parser_.emplace();
    invited_body_ = false;
    parse();
    read();
  }

  void read() {
    if (reading_ || !socket_.is_open() || (exchange_ && input_.size() > max_header_bytes)) return;
    reading_ = true;
    Completion done = [self = shared_from_this()](const Problem& problem, std::size_t bytes) {
      self->reading_ = false;
      problem || !self->socket_.is_open() ? self->close() : self->on_read(bytes);
    };
    tls_ ? tls_->async_read_some(asio::buffer(block_), std::move(done))
         : socket_.async_read_some(asio::buffer(block_), std::move(done));
  }

  void on_read(std::size_t bytes) {
    if (!discarding_) input_.append(block_.data(), bytes);
    if (parser_) parse();
    read();
  }

  void parse() {
    const auto consumed = parser_->consume(input_);
    IncomingRequest& request = parser_->request();
    commons_.buffered_bytes +=
        request.body.size() - std::exchange(body_bytes_, request.body.size());
    const HttpServerOptions& options = commons_.options;

    if (!consumed) {
      refuse(consumed.error());
    } else if (commons_.connections.size() > options.max_connections && is_new_ &&
               parser_->has_head()) {
      refuse({429, fmt::format("{}: it is at its limit of {} HTTP connections "
                               "(limits.maxConnections); try again later",
                               overload_prefix, options.max_connections)});
    } else if (body_bytes_ > 0 && commons_.buffered_bytes > options.max_buffered_bytes) {
      refuse({429, fmt::format("{}: it is at its limit of {} bytes of HTTP bodies "
                               "(limits.maxPendingBytes); try again later",
                               overload_prefix, options.max_buffered_bytes)});
    } else if (parser_->complete()) {
      dispatch();
    } else if (parser_->has_head() && !std::exchange(invited_body_, true) &&
               lower_case(request.header("expect")) == "100-continue") {
      output_ = continue_reply();
      write();
    }
  }

  void begin_exchange(IncomingRequest request) {
    request.peer = peer_;
    request.local = local_;
    exchange_ = std::make_shared<HttpExchange>(std::move(request),
                                               [weak = weak_from_this(), &io = commons_.io] {
                                                 asio::post(io, [weak] {
                                                   if (const auto self = weak.lock()) self->pump();
                                                 });
                                               });
    parser_.reset();
    is_new_ = false;
    wait_for_ever();
  }

  // The body has the shape of the REST API's errors, with the nearest gRPC code.
  void refuse(const HttpRefusal& refusal) {
    commons_.buffered_bytes -= std::exchange(body_bytes_, 0);
    discarding_ = true;
    begin_exchange({});
    const auto code =
        refusal.status == 400 ? ErrorCode::invalid_argument : ErrorCode::resource_exhausted;
    exchange_->respond(refusal.status, "application/json",
                       fmt::format(R"({{"error":"{0}","code":{1},"message":"{0}"}})",
                                   refusal.message, static_cast<int>(code)));
  }

  void dispatch() {
    begin_exchange(std::move(parser_->request()));
    asio::thread_pool& workers = body_bytes_ > 0 ? commons_.workers : commons_.light_workers;
    asio::post(workers, [self = shared_from_this(), exchange = exchange_,
                         bytes = std::exchange(body_bytes_, 0)]() mutable {
      HttpCommons& commons = self->commons_;
      auto observer = commons.options.handler(exchange);
      commons.buffered_bytes -= bytes;
      asio::post(commons.io, [self = std::move(self), exchange, observer = std::move(observer)] {
        if (observer) self->attach(*exchange, observer);
      });
    });
  }

  // Tells the observer what it has missed.
  void attach(const HttpExchange& exchange, const std::shared_ptr<HttpObserver>& observer) {
    if (exchange_.get() != &exchange) {
      observer->on_closed();
      return;
    }
    observer_ = observer;
    if (has_drained_ && exchange.backlog_bytes() == 0) observer->on_drained();
  }

  void pump() {
    if (writing_ || !exchange_) return;
    auto [bytes, last] = exchange_->take_output();
    if (!bytes.empty()) {
      output_ = std::move(bytes);
      output_is_reply_ = true;
      write();
    } else if (last) {
      finish_reply();
    } else {
      wait_for_ever();
      if (!std::exchange(output_is_reply_, false)) return;
      has_drained_ = true;
      if (observer_) observer_->on_drained();
    }
  }

  void write() {
    writing_ = true;
    close_after(commons_.options.patience);
    Completion done = [self = shared_from_this()](const Problem& problem, std::size_t bytes) {
      self->writing_ = false;
      problem || !self->socket_.is_open() ? self->close() : self->on_written(bytes);
    };
    const auto rest = asio::buffer(std::as_const(output_)) + written_;
    tls_ ? tls_->async_write_some(rest, std::move(done))
         : socket_.async_write_some(rest, std::move(done));
  }

  void on_written(std::size_t bytes) {
    if (output_is_reply_) exchange_->mark_sent(bytes);
    written_ += bytes;
    if (written_ < output_.size()) {
      write();
      return;
    }
    written_ = 0;
    output_ = std::string();
    pump();
  }

  void finish_reply() {
    const bool keep = exchange_->keeps_connection();
    end_exchange();
    if (keep) {
      await_request();
      return;
    }
    // Closing with input unread would reset the connection, and the client could lose the reply.
    Problem ignored;
    std::ignore = socket_.shutdown(asio::socket_base::shutdown_send, ignored);
    discarding_ = true;
    close_after(std::chrono::seconds(2));
    read();
  }

  void end_exchange() {
    if (const auto exchange = std::move(exchange_)) exchange->abandon();
    if (const auto observer = std::move(observer_)) observer->on_closed();
    has_drained_ = output_is_reply_ = false;
  }

  HttpCommons& commons_;
  asio::ip::tcp::socket socket_;
  std::optional<asio::ssl::context> tls_context_;
  std::optional<asio::ssl::stream<asio::ip::tcp::socket&>> tls_;
  asio::steady_timer timer_;
  std::string peer_;
  std::string local_;
  bool is_new_ = true;

  std::array<char, 16384> block_{};
  std::string input_;
  bool reading_ = false;
  bool discarding_ = false;
  // Present while a request is awaited.
  std::optional<RequestParser> parser_;
  std::size_t body_bytes_ = 0;
  bool invited_body_ = false;

  std::shared_ptr<HttpExchange> exchange_;
  std::shared_ptr<HttpObserver> observer_;
  std::string output_;
  std::size_t written_ = 0;
  bool writing_ = false;
  bool output_is_reply_ = false;
  bool has_drained_ = false;
};

}  // namespace berth::net
