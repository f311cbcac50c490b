#include "executor/tunnels/tunnel.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>

#include "executor/reports.h"
#include "model/tunnel_window.h"

namespace berth::executor {
namespace {

constexpr std::size_t most_tunnels = 256;
constexpr std::ptrdiff_t most_tunnels_per_run = 64;

}  // namespace

Tunnel::Tunnel(std::uint64_t order, BackendEvents& events)
    : order_(order), events_(events), wake_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {}

void Tunnel::feed(const v1::TunnelInput& input) {
  const std::lock_guard lock(mutex_);
  input_ += input.data();
  is_last_input_ |= input.ends();
  if (input.has_resize()) resize_ = input.resize();
  bytes_under_way_ -= std::min<std::size_t>(bytes_under_way_, input.received());
  ::eventfd_write(wake_.get(), 1);
}

void Tunnel::announce_open() {
  v1::TunnelOutput output;
  output.set_opened(true);
  reply(std::move(output));
}

std::string Tunnel::peek_input() const {
  const std::lock_guard lock(mutex_);
  return input_.substr(0, tunnel_piece_bytes);
}

void Tunnel::consume_input(std::size_t bytes) {
  if (bytes == 0) return;
  {
    const std::lock_guard lock(mutex_);
    input_.erase(0, bytes);
  }
  v1::TunnelOutput output;
  output.set_received(bytes);
  reply(std::move(output));
}

bool Tunnel::has_input_ended() const {
  const std::lock_guard lock(mutex_);
  return is_last_input_ && input_.empty();
}

std::optional<v1::TerminalSize> Tunnel::take_resize() {
  const std::lock_guard lock(mutex_);
  return std::exchange(resize_, std::nullopt);
}

bool Tunnel::takes_output() const { return unsent_.empty(); }

void Tunnel::send(std::string_view bytes, bool is_errors) {
  for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), tunnel_piece_bytes))) {
    v1::TunnelOutput& output = unsent_.emplace_back();
    *(is_errors ? output.mutable_errors() : output.mutable_data()) =
        bytes.substr(0, tunnel_piece_bytes);
  }
  flush();
}

// Reports share the executor's stream, so they go first when it is backed up.
void Tunnel::flush() {
  for (; !unsent_.empty() && !events_.replies_backed_up(); unsent_.pop_front()) {
    const std::size_t bytes = unsent_.front().data().size() + unsent_.front().errors().size();
    {
      const std::lock_guard lock(mutex_);
      if (bytes_under_way_ + bytes > tunnel_window_bytes) return;
      bytes_under_way_ += bytes;
    }
    reply(std::move(unsent_.front()));
  }
}

bool Tunnel::wait(std::span<pollfd> descriptors, const std::stop_token& stop, Duration patience) {
  const std::stop_callback interrupt(stop, [this] { ::eventfd_write(wake_.get(), 1); });
  std::vector<pollfd> all(descriptors.begin(), descriptors.end());
  all.push_back({wake_.get(), POLLIN, 0});
  // Nothing tells when the executor's stream has room again.
  if (!unsent_.empty()) patience = std::min(patience, Duration(50));
  ::poll(all.data(), all.size(), static_cast<int>(patience.count()));
  std::copy_n(all.begin(), descriptors.size(), descriptors.begin());
  eventfd_t ignored = 0;
  ::eventfd_read(wake_.get(), &ignored);
  flush();
  return !stop.stop_requested();
}

void Tunnel::finish(const Result<std::optional<int>>& exit_code, const std::stop_token& stop) {
  while (!unsent_.empty() && wait({}, stop)) {
  }
  v1::Reply last = make_last_reply(order_, exit_code.map([](const auto&) {}));
  if (exit_code && *exit_code) last.mutable_tunnel()->set_exit_code(**exit_code);
  events_.reply(std::move(last));
}

void Tunnel::reply(v1::TunnelOutput output) {
  v1::Reply message;
  message.set_order(order_);
  *message.mutable_tunnel() = std::move(output);
  events_.reply(std::move(message));
}

Status Tunnels::take(const v1::TunnelOrder& order, BackendEvents& events, const Serve& serve) {
  if (!order.input().has_opening()) {
    if (const auto entry = open_.find(order.order()); entry != open_.end())
      entry->second.tunnel.feed(order.input());
    return {};
  }
  std::erase_if(open_, [](const auto& entry) { return entry.second.is_done.load(); });
  if (open_.size() >= most_tunnels) {
    return fail(ErrorCode::resource_exhausted,
                "the cluster already serves {} sessions and connections; try again shortly",
                most_tunnels);
  }
  const auto is_of_run = [&](const auto& entry) { return entry.second.run_id == order.run_id(); };
  if (std::ranges::count_if(open_, is_of_run) >= most_tunnels_per_run) {
    return fail(ErrorCode::resource_exhausted,
                "the job already has {} sessions and connections; close some",
                most_tunnels_per_run);
  }
  Entry& entry = open_.try_emplace(order.order(), order.order(), events).first->second;
  entry.run_id = order.run_id();
  entry.thread = std::jthread([&entry, order, serve](const std::stop_token& stop) {
    // The job may close its end just as we write to it.
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    entry.tunnel.finish(serve(order, entry.tunnel, stop), stop);
    entry.is_done = true;
  });
  return {};
}

void Tunnels::abandon(std::uint64_t order) {
  if (const auto entry = open_.find(order); entry != open_.end())
    entry->second.thread.request_stop();
}

void Tunnels::clear() {
  for (auto& [order, entry] : open_) entry.thread.request_stop();
  open_.clear();
}

}  // namespace berth::executor
