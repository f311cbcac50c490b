#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/executors/leases_and_stops.h"

namespace berth::server {

// Gets each part of the answer to an order. The last part always comes, unless the order is
// abandoned. It must not block.
using ReplyListener = std::function<void(const v1::Reply&)>;

[[nodiscard]] Status outcome_of(const v1::Reply& reply);

// What a link needs of its transport. Only `write_out` may block.
struct Wire {
  // Serializes the message, which may hold parts that are encoded already.
  std::function<void(const v1::ServerMessage&)> send;
  // Asks for the executor's next message.
  std::function<void()> read_next;
  std::function<void(const Error&)> finish;
  // Runs tasks later, one at a time and in order.
  std::function<void(std::function<void()>)> in_order;
  std::function<Status(std::span<const Lease>, const LeaseTaker&)> write_out;
};

// The sending half of one executor's stream. Thread-safe; nothing here blocks.
//
// Leases, stops and acknowledgements leave in the order given. An executor forgets a run once its
// end is acknowledged, so a repeated lease that came after that would start the run again.
class Link : public std::enable_shared_from_this<Link> {
 public:
  Link(const v1::Hello& hello, Wire wire, Time now);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t instance() const { return instance_; }
  [[nodiscard]] bool opens_tunnels() const { return opens_tunnels_; }
  [[nodiscard]] bool is_closed() const { return closed_; }
  [[nodiscard]] Time last_heard() const { return last_heard_; }
  void heard_at(Time time) { last_heard_ = time; }

  void read_next() const { wire_.read_next(); }
  void deliver(LeasesAndStops orders);
  // Does nothing unless the executor has node templates, and so knows the message.
  void deliver(const NodeDemand& demand);
  void acknowledge(std::uint64_t sequence);

  // Sends a log, cordon or tunnel order, and returns the number that it was given.
  std::uint64_t ask(v1::ServerMessage order, ReplyListener listener);
  void feed_tunnel(std::uint64_t order, v1::TunnelInput input);
  void abandon(std::uint64_t order);
  void take_reply(const v1::Reply& reply);

  // Ends the stream. The executor connects again and is sent what it lacks.
  void close(const Error& reason);

 private:
  void send_stops(std::span<const RunId> runs);
  [[nodiscard]] Status send_leases(std::span<const Lease> leases);

  const std::string name_;
  const std::uint64_t instance_;
  const bool opens_tunnels_;
  const bool can_grow_;
  const Wire wire_;
  std::atomic<Time> last_heard_;
  std::atomic<bool> closed_ = false;

  std::mutex mutex_;
  std::uint64_t last_order_ = 0;
  std::map<std::uint64_t, ReplyListener> open_orders_;
};

using LinkPtr = std::shared_ptr<Link>;

}  // namespace berth::server
