#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include <google/protobuf/arena.h>

#include "net/rpc/call.h"
#include "server/auth/gate.h"
#include "server/relay/relay.h"
#include "server/rpc/admission.h"
#include "server/rpc/workers.h"

namespace berth::server {

class Exchange;
using ExchangePtr = std::shared_ptr<Exchange>;

// How one method is served. The handler gets the first message of an admitted call, and either
// returns an error or sees to it that the exchange is finished.
struct Method {
  const google::protobuf::Message* request_type = nullptr;
  WorkerPool* workers = nullptr;
  WorkerPool* workers_for_large = nullptr;
  Allowance* allowance = nullptr;
  std::function<Status(const ExchangePtr&, google::protobuf::Message&)> handler;
  // If set, it may spare a small request the way to a worker and back, by giving the encoded reply.
  // It runs on the transport's thread, so it must not block.
  std::function<std::optional<std::string>(const google::protobuf::Message&)> find_kept_reply;
};

// What every call passes on the way to its handler.
struct Entrance {
  const spec::Limits& limits;
  Gate& gate;
  Relay& relay;
};

// One call, from its first message through the gate, or on to the leader, to its end. Thread-safe.
class Exchange final : public net::CallListener, public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(std::shared_ptr<net::Call> call, const Method& method, const Entrance& entrance)
      : call_(std::move(call)),
        method_(method),
        entrance_(entrance),
        info_(call_->info()),
        share_(*method.allowance) {}

  [[nodiscard]] const Caller& caller() const { return caller_; }
  [[nodiscard]] net::Call& call() const { return *call_; }
  [[nodiscard]] bool is_closed() const { return closed_; }

  void send(const google::protobuf::Message& message) { call_->send(message.SerializeAsString()); }
  // Ends the call once its audit record is written, without waiting. Only the first counts.
  void finish(const Status& status);

  // Records the admitted call as it begins, and then calls `then`, which must not block.
  void audit_now(std::function<void()> then) {
    entrance_.gate.audit(info_, caller_, *request_, {}, std::move(then));
  }

  template <typename Response>
  void reply(const Result<Response>& response) {
    if (!response) return finish(fail(response.error()));
    send(*response);
    finish({});
  }

  // Passes what happens from now on to `listener`, and keeps it until the call is closed.
  void hand_over(const std::shared_ptr<net::CallListener>& listener);

 private:
  void on_message(std::string message) override;
  void on_half_close() override;
  void on_drained() override;
  void on_closed() override;

  void end_call(const Status& status);
  [[nodiscard]] Status begin(std::string first_message);
  [[nodiscard]] Status pass_on(LeaderLine& leader, std::string first_message);
  [[nodiscard]] bool send_kept_reply(const std::string& first_message);
  void serve_soon(std::string first_message);
  [[nodiscard]] Status serve(std::string first_message);
  [[nodiscard]] std::shared_ptr<net::CallListener> listener();

  const std::shared_ptr<net::Call> call_;
  const Method& method_;
  const Entrance& entrance_;
  // Of a relayed call, it has the caller's address rather than the replica's.
  net::CallInfo info_;
  Allowance::Share share_;

  // A request of a thousand jobs is freed at once, rather than field by field.
  google::protobuf::Arena arena_;
  // Set once the call is admitted.
  const google::protobuf::Message* request_ = nullptr;
  Caller caller_;
  std::atomic<bool> begun_ = false;
  std::atomic<bool> finished_ = false;

  std::mutex mutex_;
  std::shared_ptr<net::CallListener> listener_;
  std::atomic<bool> closed_ = false;
};

}  // namespace berth::server
