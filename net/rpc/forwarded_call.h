#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <google/protobuf/descriptor.h>
#include <grpcpp/generic/generic_stub.h>

#include "net/rpc/call.h"
#include "net/rpc/grpc_support.h"

// For upstream.cpp only.

namespace berth::net {

// Joins a client's call to our own call of another server. Each side is read only as fast as the
// other takes it. It keeps itself alive until the library has done with it.
class ForwardedCall final : public CallListener,
                            public grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>,
                            public std::enable_shared_from_this<ForwardedCall> {
 public:
  // Turns the server's status into the client's.
  using Conclusion = std::function<Status(ForwardedCall&, const grpc::Status&)>;

  ForwardedCall(std::shared_ptr<Call> client, Conclusion conclude)
      : client_(std::move(client)), conclude_(std::move(conclude)) {}

  void start(grpc::GenericStub& stub, const std::string& relay) {
    const CallInfo& info = client_->info();
    if (!info.authorization.empty()) context_.AddMetadata("authorization", info.authorization);
    context_.AddMetadata(relay_header, relay);
    path_ = path_of(*info.method);
    self_ = shared_from_this();
    const std::lock_guard lock(mutex_);
    stub.PrepareBidiStreamingCall(&context_, path_, {}, this);
    // Until the last read, since the client's side starts operations too.
    AddHold();
    StartRead(&incoming_);
    StartCall();
  }

  [[nodiscard]] bool is_stream() const { return client_->info().method->server_streaming(); }

  void cut(const Error& reason) {
    client_->finish(fail(reason));
    on_closed();
  }

  void on_message(std::string message) override {
    const std::lock_guard lock(mutex_);
    unwritten_.push_back(std::move(message));
    write_next();
  }

  void on_half_close() override {
    const std::lock_guard lock(mutex_);
    input_ended_ = true;
    write_next();
  }

  void on_drained() override {
    const std::lock_guard lock(mutex_);
    if (std::exchange(paused_, false)) StartRead(&incoming_);
  }

  void on_closed() override {
    context_.TryCancel();
    const std::lock_guard lock(mutex_);
    client_gone_ = true;
    if (std::exchange(paused_, false)) StartRead(&incoming_);
  }

 private:
  static constexpr std::size_t most_unsent_bytes = 256 << 10;

  // Requires the lock.
  void write_next() {
    if (writing_ || writes_over_) return;
    if (unwritten_.empty()) {
      writes_over_ = input_ended_;
      if (writes_over_) StartWritesDone();
      return;
    }
    outgoing_ = to_buffer(std::move(unwritten_.front()));
    unwritten_.pop_front();
    writing_ = true;
    writes_over_ = !client_->info().method->client_streaming();
    writes_over_ ? StartWriteLast(&outgoing_, {}) : StartWrite(&outgoing_);
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    outgoing_.Clear();
    writing_ = false;
    writes_over_ = writes_over_ || !ok;
    if (!writes_over_) client_->read_next();
    write_next();
  }

  void OnReadDone(bool ok) override {
    if (ok) client_->send(to_bytes(incoming_));
    incoming_.Clear();
    const std::lock_guard lock(mutex_);
    if (!ok) {
      writes_over_ = true;
      RemoveHold();
      return;
    }
    paused_ = !client_gone_ && is_stream() && client_->backlog_bytes() > most_unsent_bytes;
    if (!paused_) StartRead(&incoming_);
  }

  void OnDone(const grpc::Status& status) override {
    const auto keep_until_return = std::move(self_);
    client_->finish(conclude_(*this, status));
  }

  const std::shared_ptr<Call> client_;
  const Conclusion conclude_;
  std::shared_ptr<ForwardedCall> self_;
  std::string path_;
  grpc::ClientContext context_;
  grpc::ByteBuffer incoming_;

  std::mutex mutex_;
  std::deque<std::string> unwritten_;
  grpc::ByteBuffer outgoing_;
  bool writing_ = false;
  bool input_ended_ = false;
  bool writes_over_ = false;
  bool paused_ = false;
  bool client_gone_ = false;
};

}  // namespace berth::net
