#include "net/http/server.h"

#include <sys/socket.h>

#include <future>
#include <thread>

#include <boost/asio/executor_work_guard.hpp>

#include "net/http/connection.h"
#include "os/descriptor.h"
#include "os/log.h"

namespace berth::net {
namespace {

using Tcp = asio::ip::tcp;

std::string tcp_text(const Tcp::endpoint& endpoint) {
  return to_text(Endpoint{endpoint.address().to_string(), endpoint.port()});
}

class RunningHttpServer final : public HttpServer {
 public:
  explicit RunningHttpServer(HttpServerOptions options) { commons_.options = std::move(options); }

  // In this order, so that an observer that a worker returns at the last moment is still told.
  ~RunningHttpServer() override {
    if (!thread_.joinable()) return;
    std::promise<void> closed;
    asio::post(commons_.io, [&] {
      close_all();
      closed.set_value();
    });
    closed.get_future().wait();
    commons_.workers.join();
    commons_.light_workers.join();
    keep_running_.reset();
    thread_.join();
  }

  // Sockets are made here rather than by Asio, which would let child processes inherit them.
  Status listen() {
    const Endpoint& wanted = commons_.options.endpoint;
    try {
      const Tcp::endpoint endpoint(asio::ip::make_address(wanted.address), wanted.port);
      const int descriptor = ::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
      if (descriptor < 0) return fail(listen_failure(wanted, errno));
      acceptor_.assign(endpoint.protocol(), descriptor);
      acceptor_.set_option(asio::socket_base::reuse_address(true));
      acceptor_.bind(endpoint);
      acceptor_.listen();
      acceptor_.native_non_blocking(true);
      bound_ = acceptor_.local_endpoint();
    } catch (const boost::system::system_error& error) {
      return fail(listen_failure(wanted, error.code().value()));
    }
    await_connections();
    thread_ = std::thread([this] { commons_.io.run(); });
    return {};
  }

  [[nodiscard]] std::uint16_t port() const override { return bound_.port(); }

 private:
  void await_connections() {
    acceptor_.async_wait(Tcp::acceptor::wait_read, [this](const boost::system::error_code&) {
      if (acceptor_.is_open()) accept_all();
    });
  }

  void accept_all() {
    // Past this there is not even room to tell a client that it is refused.
    while (commons_.connections.size() < 2 * commons_.options.max_connections) {
      const int descriptor = ::accept4(acceptor_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
      if (descriptor >= 0) {
        serve(descriptor);
      } else if (errno == EAGAIN) {
        await_connections();
        return;
      } else if (errno != ECONNABORTED && errno != EINTR) {
        log::warning("cannot accept an HTTP connection", {{"reason", os::system_problem()}});
        break;
      }
    }
    pause_.expires_after(std::chrono::milliseconds(500));
    pause_.async_wait([this](const boost::system::error_code&) {
      if (acceptor_.is_open()) accept_all();
    });
  }

  void serve(int descriptor) {
    try {
      Tcp::socket socket(commons_.io, bound_.protocol(), descriptor);
      socket.set_option(Tcp::no_delay(true));
      socket.set_option(asio::socket_base::keep_alive(true));
      std::string peer = tcp_text(socket.remote_endpoint());
      const auto connection = std::make_shared<HttpConnection>(commons_, std::move(socket),
                                                               std::move(peer), tcp_text(bound_));
      commons_.connections.insert(connection);
      connection->start();
    } catch (const boost::system::system_error& error) {
      log::debug("an HTTP connection ended at once", {{"reason", error.what()}});
    }
  }

  void close_all() {
    boost::system::error_code ignored;
    std::ignore = acceptor_.close(ignored);
    pause_.cancel();
    for (const auto& connection : std::exchange(commons_.connections, {})) connection->close();
  }

  HttpCommons commons_;
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{
      commons_.io.get_executor()};
  Tcp::acceptor acceptor_{commons_.io};
  asio::steady_timer pause_{commons_.io};
  Tcp::endpoint bound_;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::start(HttpServerOptions options) {
  auto server = std::make_unique<RunningHttpServer>(std::move(options));
  BERTH_TRY(server->listen());
  return server;
}

}  // namespace berth::net
