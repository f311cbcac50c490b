#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "net/rpc/upstream.h"
#include "store/leader/leader_contact.h"

namespace berth::server {

// A standby's connections to the leader of one term. Thread-safe.
class LeaderLine : public std::enable_shared_from_this<LeaderLine> {
 public:
  explicit LeaderLine(const store::LeaderContact& contact);

  [[nodiscard]] bool leads_to(const store::LeaderContact& contact) const;
  // Asks the leader whether it leads, unless that was done a moment ago. `answered` comes on
  // another thread.
  void check(const store::LeaderContact& contact, const std::function<void()>& answered);
  // Fails, saying why, unless the last check went well and the connection stands.
  [[nodiscard]] Status state() const;

  [[nodiscard]] Result<std::shared_ptr<net::CallListener>> forward(
      const std::shared_ptr<net::Call>& call);
  [[nodiscard]] bool awaits_replies() const {
    return for_users_.awaits_replies() || for_executors_.awaits_replies();
  }
  void close(const Error& reason);

 private:
  using Steady = std::chrono::steady_clock;

  const store::LeaderContact contact_;
  // Apart, so that reports never wait behind users' requests.
  net::Upstream for_users_;
  net::Upstream for_executors_;

  mutable std::mutex mutex_;
  Status answer_;
  Steady::time_point next_check_;
};

}  // namespace berth::server
