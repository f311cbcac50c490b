#pragma once

#include <poll.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <thread>

#include "executor/backend.h"
#include "model/time.h"
#include "os/descriptor.h"

namespace berth::executor {

// The executor's end of one `berth exec` or forwarded connection. It keeps to the window in both
// directions. `feed` is for the backend's thread, and the rest for the tunnel's own.
class Tunnel {
 public:
  Tunnel(std::uint64_t order, BackendEvents& events);

  void feed(const v1::TunnelInput& input);

  void announce_open();
  // The next piece of what the client has sent. It stays until it is consumed.
  [[nodiscard]] std::string peek_input() const;
  void consume_input(std::size_t bytes);
  [[nodiscard]] bool has_input_ended() const;
  [[nodiscard]] std::optional<v1::TerminalSize> take_resize();

  // Read no more from the job while this is false.
  [[nodiscard]] bool takes_output() const;
  void send(std::string_view bytes, bool is_errors);

  // Waits for one of the descriptors, or for news from the client. False after a stop.
  [[nodiscard]] bool wait(std::span<pollfd> descriptors, const std::stop_token& stop,
                          Duration patience = std::chrono::hours(1));

  // Waits until all output has gone, and makes the last reply.
  void finish(const Result<std::optional<int>>& exit_code, const std::stop_token& stop);

 private:
  void flush();
  void reply(v1::TunnelOutput output);

  const std::uint64_t order_;
  BackendEvents& events_;
  os::Descriptor wake_;
  mutable std::mutex mutex_;
  std::string input_;
  bool is_last_input_ = false;
  std::optional<v1::TerminalSize> resize_;
  std::deque<v1::TunnelOutput> unsent_;
  std::size_t bytes_under_way_ = 0;
};

// A backend's open tunnels, each with a thread. One thread calls all methods.
class Tunnels {
 public:
  // Gives a command's exit code, or nothing for a connection.
  using Serve = std::function<Result<std::optional<int>>(const v1::TunnelOrder&, Tunnel&,
                                                         const std::stop_token&)>;

  [[nodiscard]] Status take(const v1::TunnelOrder& order, BackendEvents& events,
                            const Serve& serve);
  void abandon(std::uint64_t order);
  void clear();

 private:
  struct Entry {
    Entry(std::uint64_t order, BackendEvents& events) : tunnel(order, events) {}
    Tunnel tunnel;
    std::string run_id;
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  std::map<std::uint64_t, Entry> open_;
};

}  // namespace berth::executor
