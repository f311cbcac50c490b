#pragma once

#include <atomic>
#include <memory>

#include "server/rpc/exchange.h"

namespace berth::server {

// A streamed answer that holds no thread while it waits, whether for news or for a slow client.
// Steps run one at a time, and any number of wake-ups during one step cause one more.
class Pump : public net::CallListener, public std::enable_shared_from_this<Pump> {
 public:
  // Takes over the call and runs the first step.
  void start() {
    exchange_->hand_over(shared_from_this());
    wake();
  }

  // Thread-safe, and does not block.
  void wake() {
    if (wakeups_++ == 0) post_step();
  }

 protected:
  Pump(ExchangePtr exchange, WorkerPool& workers)
      : exchange_(std::move(exchange)), workers_(workers) {}

  // Does a bounded piece of work, and calls `wake` if more is ready. An error ends the call.
  [[nodiscard]] virtual Status step() = 0;
  // Comes in place of a step, once the call is over.
  virtual void clean_up() {}

  [[nodiscard]] Exchange& exchange() const { return *exchange_; }
  void finish(const Status& status) {
    over_ = true;
    exchange_->finish(status);
  }

  // If so, a step follows when the client has caught up.
  [[nodiscard]] bool client_is_behind(std::size_t bytes) {
    waits_for_client_ = true;
    if (exchange_->call().backlog_bytes() > bytes) return true;
    waits_for_client_ = false;
    return false;
  }

 private:
  void on_message(std::string /*message*/) final {}
  void on_half_close() final {}
  void on_drained() final {
    if (waits_for_client_.exchange(false)) wake();
  }
  void on_closed() final {
    over_ = true;
    wake();
  }

  void post_step() {
    workers_.post([self = shared_from_this()] {
      const int seen = self->wakeups_;
      if (self->over_) {
        self->clean_up();
      } else if (const Status stepped = self->step(); !stepped) {
        self->finish(stepped);
      }
      if (self->wakeups_.fetch_sub(seen) != seen) self->post_step();
    });
  }

  const ExchangePtr exchange_;
  WorkerPool& workers_;
  std::atomic<int> wakeups_ = 0;
  std::atomic<bool> over_ = false;
  std::atomic<bool> waits_for_client_ = false;
};

}  // namespace berth::server
