#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "net/rpc/call.h"
#include "server/relay/leader_finder.h"

namespace berth::server {

class LeaderLine;

// What the relay must know of its own server. None may block.
struct RelayHost {
  // Fails, saying why, unless this server leads.
  std::function<Status()> leading;
  // Fails if this server leads but its commits do not get through.
  std::function<Status()> health;
  // Without its secret. The epoch counts only while this server leads.
  std::function<store::LeaderContact()> contact;
  // Hears each change of `Relay::readiness`.
  std::function<void(bool ready)> readiness_changed;
};

// Lets a standby answer any call, by passing it to the leader. Thread-safe; nothing here blocks.
//
// A relayed call keeps its caller's credentials, which the leader checks as for any call. The
// leader's secret, which only those who can read the database know, vouches for the caller's
// address and for nothing else.
class Relay {
 public:
  // Gets the line to pass a call on, or null if this server is to answer it.
  using Router = std::function<void(const Result<std::shared_ptr<LeaderLine>>&)>;

  Relay(std::string database_url, Duration leader_lease, RelayHost host);
  ~Relay();

  void start();
  // Fails the calls that are held, gives those that are passed on a moment, and then ends them.
  // Call it before the ports are closed.
  void stop();
  // Some server may have begun or ended a term.
  void look_again();
  // This server has read the queues and nodes as a standby.
  void note_standing_by();

  // Fails, saying why, unless this server leads, or stands by with Postgres in reach and a leader
  // heard of late.
  [[nodiscard]] Status readiness() const;

  // For a call that needs the leader. Between two leaders, the call is held for the next.
  void route(Router router);

  // The caller's address, from the header of a relayed call. It is empty in a replica's own check
  // of who leads.
  [[nodiscard]] Result<std::string> vouched_peer(std::string_view header) const;
  [[nodiscard]] Status leading() const { return host_.leading(); }

 private:
  using Steady = std::chrono::steady_clock;

  // Outlives the relay for the sake of checks that are under way.
  struct Alarm {
    void ring();

    std::mutex mutex;
    std::condition_variable_any wake;
    bool rung = false;
  };

  void tend_line();
  void release_held_calls();

  const RelayHost host_;
  const Duration patience_;
  const std::string secret_;
  const std::shared_ptr<Alarm> alarm_ = std::make_shared<Alarm>();
  LeaderFinder finder_;
  std::atomic<bool> has_stood_by_ = false;

  mutable std::mutex mutex_;
  std::shared_ptr<LeaderLine> line_;
  // When a leader last answered, since this server last led.
  std::optional<Steady::time_point> answered_at_;
  std::vector<Router> held_;
  bool stopped_ = false;

  std::jthread thread_;
};

}  // namespace berth::server
