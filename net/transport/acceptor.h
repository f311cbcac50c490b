#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "net/transport/endpoint.h"

namespace berth::net {

// Accepts TCP connections for a library that cannot limit them, and that stops listening for good
// if descriptors run out. Thread-safe.
//
// Connections past the limit are still passed on, so that their calls can be refused by name. Past
// twice the limit they are closed at once.
class Acceptor {
 public:
  // Takes over the descriptor, which does not block.
  using Taker = std::function<void(int descriptor)>;

  // A port of zero lets the system choose.
  [[nodiscard]] static Result<std::unique_ptr<Acceptor>> open(const Endpoint& endpoint,
                                                              std::size_t max_connections);
  ~Acceptor();

  void start(Taker take);
  // Closes the port.
  void stop();

  [[nodiscard]] std::uint16_t port() const { return port_; }
  // Whether the connection from `peer` came past the limit, and there is still no room for it.
  [[nodiscard]] bool is_surplus(const std::string& peer);

 private:
  struct Open {
    ino_t inode = 0;
    std::string peer;
  };

  void accept_until_stopped(const Taker& take);
  [[nodiscard]] bool enrol(int descriptor, std::string peer);
  // These two require the lock.
  [[nodiscard]] bool has_room() const;
  void forget_closed();

  int listener_ = -1;
  std::uint16_t port_ = 0;
  std::size_t max_connections_ = 0;
  std::atomic<bool> stopping_ = false;
  std::jthread thread_;

  std::mutex mutex_;
  // By descriptor. The library does not say when it closes one, so this may hold closed ones.
  std::map<int, Open> open_;
  std::set<std::string> surplus_;
  std::chrono::steady_clock::time_point next_check_;
};

}  // namespace berth::net
