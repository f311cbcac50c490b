#include "server/rpc/exchange.h"

#include "model/text.h"
#include "net/text/encoding.h"
#include "net/transport/limits.h"
#include "os/log.h"
#include "server/relay/leader_line.h"
#include "server/relay/reach.h"
#include "server/rpc/request_reader.h"

namespace berth::server {
namespace {

// Reading it takes a millisecond or more. Jobs that are alike shrink to a small part of their size.
bool is_large(const std::string& request) {
  return request.size() > (net::looks_gzipped(request) ? 1 << 10 : 1 << 14);
}

}  // namespace

void Exchange::finish(const Status& status) {
  if (finished_.exchange(true)) return;
  if (request_ == nullptr) return end_call(status);
  entrance_.gate.audit(info_, caller_, *request_, status,
                       [self = shared_from_this(), status] { self->end_call(status); });
}

void Exchange::end_call(const Status& status) {
  if (status) return call_->finish(status);

  const auto& [code, message] = status.error();
  if (code == ErrorCode::internal || code == ErrorCode::data_loss) {
    log::error("a call failed",
               {{"method", call_->info().method->full_name()}, {"cause", message}});
  }
  // The message travels in a header, and clients drop headers of more than 8 KiB once escaped.
  call_->finish(fail(Error{code, clean_text(message, 2000)}));
}

void Exchange::hand_over(const std::shared_ptr<net::CallListener>& listener) {
  {
    const std::lock_guard lock(mutex_);
    if (!closed_) {
      listener_ = listener;
      return;
    }
  }
  listener->on_closed();
}

void Exchange::on_message(std::string message) {
  if (begun_.exchange(true)) {
    if (const auto next = listener()) next->on_message(std::move(message));
    return;
  }
  if (const Status begun = begin(std::move(message)); !begun) finish(begun);
}

void Exchange::on_half_close() {
  if (!begun_) return finish(invalid("the call ended without a request"));
  if (const auto next = listener()) next->on_half_close();
}

void Exchange::on_drained() {
  if (const auto next = listener()) next->on_drained();
}

void Exchange::on_closed() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const auto last = std::move(listener_);
  lock.unlock();
  if (last) last->on_closed();
}

Status Exchange::begin(std::string first_message) {
  Relay& relay = entrance_.relay;
  const bool was_relayed = !info_.relay.empty();
  if (was_relayed) {
    BERTH_ASSIGN(info_.peer, relay.vouched_peer(info_.relay));
    // A call is passed on once at most, so that no two replicas can bounce it between them.
    BERTH_TRY(relay.leading());
    if (info_.peer.empty()) {
      call_->send({});
      finish({});
      return {};
    }
  }
  BERTH_TRY(share_.claim(first_message.size()));
  if (was_relayed || relay.leading() || !needs_leader(*info_.method, first_message)) {
    serve_soon(std::move(first_message));
    return {};
  }
  relay.route([self = shared_from_this(), message = std::move(first_message)](
                  const Result<std::shared_ptr<LeaderLine>>& leader) mutable {
    if (!leader) return self->finish(fail(leader.error()));
    if (!*leader) return self->serve_soon(std::move(message));
    if (const Status passed = self->pass_on(**leader, std::move(message)); !passed) {
      self->finish(passed);
    }
  });
  return {};
}

Status Exchange::pass_on(LeaderLine& leader, std::string first_message) {
  if (closed_) return {};
  BERTH_ASSIGN(const auto forwarded, leader.forward(call_));
  hand_over(forwarded);
  forwarded->on_message(std::move(first_message));
  return {};
}

bool Exchange::send_kept_reply(const std::string& first_message) {
  constexpr std::size_t most_bytes = 4096;
  if (!method_.find_kept_reply || first_message.size() > most_bytes) return false;
  google::protobuf::Message& request = *method_.request_type->New(&arena_);
  if (!read_request(first_message, entrance_.limits, request) ||
      !entrance_.gate.admits_at_once(info_, request)) {
    return false;
  }
  std::optional<std::string> reply = method_.find_kept_reply(request);
  if (!reply) return false;
  call_->send(std::move(*reply));
  finish({});
  return true;
}

void Exchange::serve_soon(std::string first_message) {
  if (send_kept_reply(first_message)) return;
  WorkerPool& workers = is_large(first_message) ? *method_.workers_for_large : *method_.workers;
  workers.post([self = shared_from_this(), message = std::move(first_message)]() mutable {
    // Under overload, work for callers who have given up would keep the line long.
    if (self->closed_) return;
    if (const Status served = self->serve(std::move(message)); !served) self->finish(served);
  });
}

Status Exchange::serve(std::string first_message) {
  if (net::looks_gzipped(first_message)) {
    BERTH_ASSIGN(first_message, net::gunzip(first_message, net::max_request_bytes));
    BERTH_TRY(share_.claim(first_message.size()));
  }
  google::protobuf::Message* request = method_.request_type->New(&arena_);
  BERTH_TRY(read_request(first_message, entrance_.limits, *request));
  BERTH_ASSIGN(caller_, entrance_.gate.admit(info_, *request));
  request_ = request;
  return method_.handler(shared_from_this(), *request);
}

std::shared_ptr<net::CallListener> Exchange::listener() {
  const std::lock_guard lock(mutex_);
  return listener_;
}

}  // namespace berth::server
