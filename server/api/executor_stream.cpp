// Puts an executor's session on a gRPC stream and on the worker threads.

#include "server/api/services.h"
#include "server/executors/session.h"

namespace berth::server {
namespace {

class ExecutorStream final : public net::CallListener {
 public:
  ExecutorStream(ExchangePtr exchange, std::shared_ptr<ExecutorSession> session, Services& services)
      : exchange_(std::move(exchange)),
        session_(std::move(session)),
        services_(services),
        in_order_(services.workers.executors.make_strand()) {}

 private:
  void on_message(std::string bytes) override {
    in_order_([&services = services_, session = session_, bytes = std::move(bytes)] {
      google::protobuf::Arena arena;
      auto& message = *google::protobuf::Arena::CreateMessage<v1::ExecutorMessage>(&arena);
      if (message.ParseFromString(bytes)) {
        return session->take(message, services.config->retention.log_tail_bytes);
      }
      session->link().close({ErrorCode::invalid_argument, "a message is no valid ExecutorMessage"});
    });
  }

  void on_half_close() override { exchange_->finish({}); }
  void on_drained() override {}

  void on_closed() override {
    session_->link().close({ErrorCode::unavailable, "the stream has ended"});
    in_order_([session = session_] { session->leave(); });
  }

  const ExchangePtr exchange_;
  const std::shared_ptr<ExecutorSession> session_;
  Services& services_;
  const std::function<void(Task)> in_order_;
};

Wire wire_of(Services& services, const ExchangePtr& exchange) {
  return {.send = [exchange](const v1::ServerMessage& message) { exchange->send(message); },
          .read_next = [exchange] { exchange->call().read_next(); },
          .finish = [exchange](const Error& reason) { exchange->finish(fail(reason)); },
          .in_order = services.workers.executors.make_strand(),
          .write_out =
              [&services](std::span<const Lease> leases, const LeaseTaker& take) {
                return write_out(leases, services.specs, *services.config.get(), take);
              }};
}

Status connect_executor(Services& services, const ExchangePtr& exchange,
                        const v1::ExecutorMessage& first) {
  BERTH_ASSIGN(auto session, ExecutorSession::open(services.loop, services.executors, first.hello(),
                                                   wire_of(services, exchange)));
  exchange->hand_over(std::make_shared<ExecutorStream>(exchange, std::move(session), services));
  exchange->call().read_next();
  return {};
}

}  // namespace

void add_executor_stream_methods(Router& router) {
  router.add("berth.v1.Executors.Connect", connect_executor);
}

}  // namespace berth::server
