#include "server/executors/link.h"

#include <google/protobuf/unknown_field_set.h>

#include "model/text.h"
#include "os/log.h"
#include "server/executors/node_templates.h"

namespace berth::server {
namespace {

// These keep every message well below what an executor accepts.
constexpr std::size_t leases_per_read = 256;
constexpr std::size_t lease_bytes_per_message = 1 << 20;
constexpr std::size_t stops_per_message = 10'000;

template <typename Item>
std::span<const Item> take_front(std::span<const Item>& items, std::size_t most) {
  const std::span<const Item> front = items.first(std::min(most, items.size()));
  items = items.subspan(front.size());
  return front;
}

v1::Reply broken_off(std::string_view executor) {
  v1::Reply reply;
  reply.set_last(true);
  reply.set_error_code(static_cast<int>(ErrorCode::unavailable));
  reply.set_error(fmt::format("the connection to executor {} broke; try again", executor));
  return reply;
}

}  // namespace

Status outcome_of(const v1::Reply& reply) {
  const int code = reply.error_code();
  if (code == 0) return {};
  const bool known = code > 0 && code <= static_cast<int>(ErrorCode::unauthenticated);
  return fail(Error{known ? static_cast<ErrorCode>(code) : ErrorCode::unknown,  //
                    clean_text(reply.error())});
}

Link::Link(const v1::Hello& hello, Wire wire, Time now)
    : name_(hello.name()),
      instance_(hello.instance()),
      opens_tunnels_(hello.opens_tunnels()),
      can_grow_(!hello.node_templates().empty()),
      wire_(std::move(wire)),
      last_heard_(now) {}

void Link::deliver(LeasesAndStops orders) {
  std::erase_if(orders.leases,
                [&](const Lease& lease) { return lease.run.executor_instance != instance_; });
  wire_.in_order([self = shared_from_this(), orders = std::move(orders)] {
    self->send_stops(orders.stops);
    if (const Status sent = self->send_leases(orders.leases); !sent) {
      log::error("cannot send leases",
                 {{"executor", self->name_}, {"cause", sent.error().message}});
      self->close({ErrorCode::unavailable, sent.error().message});
    }
  });
}

void Link::deliver(const NodeDemand& demand) {
  if (!can_grow_) return;
  v1::ServerMessage message;
  *message.mutable_node_demand() = to_message(demand);
  wire_.in_order(
      [self = shared_from_this(), message = std::move(message)] { self->wire_.send(message); });
}

void Link::send_stops(std::span<const RunId> runs) {
  while (!runs.empty()) {
    v1::ServerMessage message;
    for (const RunId run : take_front(runs, stops_per_message)) {
      message.mutable_stop()->add_run_ids(to_text(run));
    }
    wire_.send(message);
  }
}

Status Link::send_leases(std::span<const Lease> leases) {
  while (!leases.empty() && !closed_) {
    v1::ServerMessage message;
    // As unknown fields, the leases are held as bytes.
    auto& encoded =
        *v1::LeaseBatch::GetReflection()->MutableUnknownFields(message.mutable_leases());
    std::size_t bytes = 0;
    const auto send = [&] {
      if (!encoded.empty()) wire_.send(message);
      encoded.Clear();
      bytes = 0;
    };
    BERTH_TRY(wire_.write_out(take_front(leases, leases_per_read), [&](const v1::RunLease& lease) {
      std::string& field = *encoded.AddLengthDelimited(v1::LeaseBatch::kLeasesFieldNumber);
      lease.SerializeToString(&field);
      bytes += field.size();
      if (bytes >= lease_bytes_per_message) send();
    }));
    send();
  }
  return {};
}

void Link::acknowledge(std::uint64_t sequence) {
  wire_.in_order([self = shared_from_this(), sequence] {
    v1::ServerMessage message;
    message.mutable_acknowledgement()->set_sequence(sequence);
    self->wire_.send(message);
  });
}

std::uint64_t Link::ask(v1::ServerMessage order, ReplyListener listener) {
  std::unique_lock lock(mutex_);
  const std::uint64_t number = ++last_order_;
  if (closed_) {
    lock.unlock();
    listener(broken_off(name_));
    return number;
  }
  open_orders_[number] = std::move(listener);
  lock.unlock();
  if (order.has_log()) order.mutable_log()->set_order(number);
  if (order.has_cordon()) order.mutable_cordon()->set_order(number);
  if (order.has_tunnel()) order.mutable_tunnel()->set_order(number);
  wire_.send(order);
  return number;
}

void Link::feed_tunnel(std::uint64_t order, v1::TunnelInput input) {
  v1::ServerMessage message;
  message.mutable_tunnel()->set_order(order);
  *message.mutable_tunnel()->mutable_input() = std::move(input);
  wire_.send(message);
}

void Link::abandon(std::uint64_t order) {
  {
    const std::lock_guard lock(mutex_);
    if (open_orders_.erase(order) == 0) return;
  }
  v1::ServerMessage message;
  message.set_abandon_order(order);
  wire_.send(message);
}

void Link::take_reply(const v1::Reply& reply) {
  std::unique_lock lock(mutex_);
  const auto order = open_orders_.find(reply.order());
  if (order == open_orders_.end()) return;
  const ReplyListener listener = order->second;
  if (reply.last()) open_orders_.erase(order);
  lock.unlock();
  listener(reply);
}

void Link::close(const Error& reason) {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const auto unanswered = std::exchange(open_orders_, {});
  lock.unlock();
  wire_.finish(reason);
  for (const auto& [number, listener] : unanswered) listener(broken_off(name_));
}

}  // namespace berth::server
