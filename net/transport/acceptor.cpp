#include "net/transport/acceptor.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "os/descriptor.h"
#include "os/log.h"

namespace berth::net {
namespace {

void set_socket_option(int descriptor, int level, int name, int value) {
  ::setsockopt(descriptor, level, name, &value, sizeof(value));
}

// The descriptor, or -1 with `errno` set.
int open_listener(const std::string& address, std::uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  errno = EADDRNOTAVAIL;
  if (::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) return -1;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owned(found, &::freeaddrinfo);
  const int listener = ::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (listener < 0) return -1;
  set_socket_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  if (found->ai_family == AF_INET6) set_socket_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (::bind(listener, found->ai_addr, found->ai_addrlen) == 0 &&
      ::listen(listener, SOMAXCONN) == 0) {
    return listener;
  }
  const int problem = errno;
  ::close(listener);
  errno = problem;
  return -1;
}

// `ask` is getsockname or getpeername. An IPv4 address is never given in IPv6's form.
Endpoint endpoint_of_socket(int descriptor, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t length = sizeof(storage);
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (ask(descriptor, address, &length) != 0 ||
      ::getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {};
  }
  std::string_view name = host.data();
  if (name.find('.') != std::string_view::npos) name.remove_prefix(name.rfind(':') + 1);
  return {std::string(name), static_cast<std::uint16_t>(std::stoi(port.data()))};
}

ino_t inode_of(int descriptor) {
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Result<std::unique_ptr<Acceptor>> Acceptor::open(const Endpoint& endpoint,
                                                 std::size_t max_connections) {
  auto acceptor = std::make_unique<Acceptor>();
  // Any address means those of IPv6 too, where the machine has it.
  if (endpoint.address == "0.0.0.0") acceptor->listener_ = open_listener("::", endpoint.port);
  if (acceptor->listener_ < 0) acceptor->listener_ = open_listener(endpoint.address, endpoint.port);
  if (acceptor->listener_ < 0) return fail(listen_failure(endpoint, errno));
  acceptor->port_ = endpoint_of_socket(acceptor->listener_, ::getsockname).port;
  acceptor->max_connections_ = max_connections;
  return acceptor;
}

Acceptor::~Acceptor() {
  stop();
  if (listener_ >= 0) ::close(listener_);
}

void Acceptor::start(Taker take) {
  thread_ = std::jthread([this, take = std::move(take)] { accept_until_stopped(take); });
}

void Acceptor::stop() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  ::shutdown(listener_, SHUT_RDWR);
  thread_.join();
}

void Acceptor::accept_until_stopped(const Taker& take) {
  bool refusing = false;
  while (!stopping_) {
    const int descriptor = ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (descriptor < 0) {
      if (stopping_ || errno == ECONNABORTED || errno == EINTR) continue;
      log::warning("cannot accept a gRPC connection", {{"reason", os::system_problem()}});
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    } else if (enrol(descriptor, to_text(endpoint_of_socket(descriptor, ::getpeername)))) {
      refusing = false;
      set_socket_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
      take(descriptor);
    } else {
      ::close(descriptor);
      if (std::exchange(refusing, true)) continue;
      log::warning("closing new gRPC connections: twice limits.maxConnections are open",
                   {{"limit", max_connections_}});
    }
  }
}

bool Acceptor::enrol(int descriptor, std::string peer) {
  const std::lock_guard lock(mutex_);
  if (const auto reused = open_.extract(descriptor)) surplus_.erase(reused.mapped().peer);
  if (open_.size() >= max_connections_) forget_closed();
  if (open_.size() >= 2 * max_connections_) return false;
  if (!has_room()) surplus_.insert(peer);
  open_[descriptor] = {inode_of(descriptor), std::move(peer)};
  return true;
}

bool Acceptor::is_surplus(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  if (!surplus_.contains(peer)) return false;
  forget_closed();
  if (has_room()) surplus_.erase(peer);
  return surplus_.contains(peer);
}

bool Acceptor::has_room() const { return open_.size() - surplus_.size() < max_connections_; }

// It costs a system call for each connection, so it may take a tenth of the time at most.
void Acceptor::forget_closed() {
  const auto began = std::chrono::steady_clock::now();
  if (began < next_check_) return;
  std::erase_if(open_, [&](const auto& entry) {
    const bool closed = inode_of(entry.first) != entry.second.inode;
    if (closed) surplus_.erase(entry.second.peer);
    return closed;
  });
  next_check_ = began + 10 * (std::chrono::steady_clock::now() - began);
}

}  // namespace berth::net
