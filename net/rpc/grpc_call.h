#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <google/protobuf/descriptor.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include "model/text.h"
#include "net/rpc/call.h"
#include "net/rpc/grpc_support.h"
#include "net/text/encoding.h"
#include "net/transport/limits.h"

// For grpc_server.cpp only.

namespace berth::net {

// A Call over gRPC. Every kind of method is served as a two-way stream, since they look alike on
// the wire. It keeps itself alive until the library has done with it.
class GrpcCall final : public Call,
                       public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  // `on_done` runs once the call is over.
  static GrpcCall* start(grpc::CallbackServerContext& context, CallInfo info,
                         const CallHandler& handler, std::function<void()> on_done) {
    const auto call = std::make_shared<GrpcCall>();
    call->context_ = &context;
    call->info_ = std::move(info);
    call->on_done_ = std::move(on_done);
    call->self_ = call;
    call->read_next();
    // No reaction runs before the library is handed the reactor.
    call->listener_ = handler(call);
    return call.get();
  }

  [[nodiscard]] const CallInfo& info() const override { return info_; }

  void read_next() override {
    const std::lock_guard lock(mutex_);
    if (outcome_ || input_ended_) return;
    if (++reads_wanted_ == 1) StartRead(&incoming_);
  }

  void send(std::string message) override {
    const std::lock_guard lock(mutex_);
    if (outcome_) return;
    backlog_bytes_ += message.size();
    waiting_.push_back(std::move(message));
    // A single reply waits for its status, so that both leave in one packet.
    if (info_.method->server_streaming()) advance();
  }

  [[nodiscard]] std::size_t backlog_bytes() const override {
    const std::lock_guard lock(mutex_);
    return backlog_bytes_;
  }

  void finish(const Status& status) override {
    const std::lock_guard lock(mutex_);
    if (outcome_) return;
    outcome_ = to_grpc_status(status);
    advance();
  }

 private:
  // The message travels percent-encoded in a header, and most clients drop a call whose headers
  // pass 8 KiB.
  static grpc::Status to_grpc_status(const Status& status) {
    if (status) return grpc::Status::OK;
    const std::string& message = status.error().message;
    std::size_t room = 7000;
    std::size_t length = 0;
    for (; length < message.size() && room >= 3; ++length) {
      const char c = message[length];
      room -= c >= ' ' && c <= '~' && c != '%' ? 1 : 3;
    }
    return {static_cast<grpc::StatusCode>(status.error().code), clean_text(message, length + 3)};
  }

  // Starts the next write, or the status, unless one is under way. Requires the lock.
  void advance() {
    if (writing_ || finished_) return;
    if (waiting_.empty()) {
      finished_ = outcome_.has_value();
      if (finished_) Finish(*outcome_);
      return;
    }
    outgoing_bytes_ = waiting_.front().size();
    outgoing_ = to_buffer(std::move(waiting_.front()));
    waiting_.pop_front();
    if (waiting_.empty() && outcome_ && outcome_->ok()) {
      finished_ = true;
      StartWriteAndFinish(&outgoing_, {}, *outcome_);
      return;
    }
    // The first write carries the headers, and would never complete if it were held back.
    grpc::WriteOptions options;
    if (std::exchange(has_written_, true) && !waiting_.empty()) options.set_buffer_hint();
    writing_ = true;
    StartWrite(&outgoing_, options);
  }

  // Requires the lock.
  void abandon() {
    waiting_.clear();
    backlog_bytes_ = outgoing_bytes_ = 0;
    if (!outcome_) outcome_ = grpc::Status::CANCELLED;
    advance();
  }

  // The library would inflate a message whole before it checked the size, so that is done here.
  // No protobuf message starts as gzip does: its first field would have wire type 7.
  Result<std::string> unpack(std::string bytes) {
    if (std::exchange(has_read_, true) && looks_gzipped(bytes))
      return gunzip(bytes, max_request_bytes);
    return bytes;
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      end_input();
      return;
    }
    auto message = unpack(to_bytes(incoming_));
    incoming_.Clear();
    if (!message) {
      finish(fail(std::move(message.error())));
      return;
    }
    // Held so that a read asked for meanwhile cannot overtake this message.
    const std::lock_guard delivering(delivery_mutex_);
    {
      const std::lock_guard lock(mutex_);
      if (outcome_) return;
      if (--reads_wanted_ > 0) StartRead(&incoming_);
    }
    if (listener_) listener_->on_message(std::move(*message));
  }

  void end_input() {
    const std::lock_guard delivering(delivery_mutex_);
    {
      const std::lock_guard lock(mutex_);
      input_ended_ = true;
      if (outcome_) return;
    }
    if (listener_ && !context_->IsCancelled()) listener_->on_half_close();
  }

  void OnWriteDone(bool ok) override {
    {
      const std::lock_guard lock(mutex_);
      writing_ = false;
      if (!ok) abandon();
      backlog_bytes_ -= outgoing_bytes_;
      advance();
      if (writing_ || outcome_) return;
    }
    if (listener_) listener_->on_drained();
  }

  void OnCancel() override {
    const std::lock_guard lock(mutex_);
    abandon();
  }

  void OnDone() override {
    const auto keep_until_return = std::move(self_);
    {
      // Also waits for the thread that finished the call to leave the library.
      const std::lock_guard lock(mutex_);
      abandon();
    }
    if (const auto listener = std::move(listener_)) listener->on_closed();
    on_done_();
  }

  grpc::CallbackServerContext* context_ = nullptr;
  CallInfo info_;
  std::function<void()> on_done_;
  std::shared_ptr<GrpcCall> self_;
  std::shared_ptr<CallListener> listener_;
  grpc::ByteBuffer incoming_;
  bool has_read_ = false;
  std::mutex delivery_mutex_;

  mutable std::mutex mutex_;
  std::size_t reads_wanted_ = 0;
  bool input_ended_ = false;
  std::deque<std::string> waiting_;
  grpc::ByteBuffer outgoing_;
  std::size_t outgoing_bytes_ = 0;
  std::size_t backlog_bytes_ = 0;
  bool writing_ = false;
  bool has_written_ = false;
  // Set once nothing more may be sent; `finished_` once the library has been given it.
  std::optional<grpc::Status> outcome_;
  bool finished_ = false;
};

}  // namespace berth::net
