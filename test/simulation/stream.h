#pragma once

#include <deque>

#include "executor/core.h"
#include "simulation/replica.h"

namespace berth::simulation {

// One stream between an executor and a replica. Messages keep their order until it breaks, and
// each end learns of that in its own time.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  using Receiver = std::function<void(executor::Input)>;

  [[nodiscard]] static std::shared_ptr<Stream> open(Timeline& timeline, Replica& replica,
                                                    Receiver to_executor);

  void send_up(v1::ExecutorMessage message);
  // From now on nothing arrives, and nobody is told.
  void go_dark() { is_dark_ = true; }
  void cut(Duration until_executor_notices, Duration until_server_notices);

 private:
  Stream(Timeline& timeline, Replica& replica, Receiver to_executor);

  void read(Replica::Process& process);
  [[nodiscard]] server::Wire wire();
  void finish();
  void end_for_executor(Time time);
  void end_for_server(Time time);

  Timeline& timeline_;
  Replica& replica_;
  const std::uint64_t life_;
  const std::uint64_t id_;
  Receiver to_executor_;
  InOrder up_;
  InOrder down_;
  InOrder tasks_;
  std::deque<v1::ExecutorMessage> unread_;
  bool may_read_ = true;
  bool is_dark_ = false;
  bool is_finished_ = false;
  bool has_executor_noticed_ = false;
};

}  // namespace berth::simulation
