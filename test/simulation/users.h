#pragma once

#include <deque>

#include "simulation/replica.h"

namespace berth::simulation {

// Clients that submit until they hear back, and now and then cancel.
class Users {
 public:
  static constexpr std::array queues{"a", "b"};

  Users(Timeline& timeline, const History& history, std::deque<Replica>& replicas)
      : timeline_(timeline), history_(history), replicas_(replicas) {}

  static void define_queues(store::Catalog& catalog);

  void submit_something();
  void cancel_something();

  [[nodiscard]] bool have_all_answers() const { return acknowledged_.size() == jobs_made_; }
  [[nodiscard]] std::size_t jobs_made() const { return jobs_made_; }

 private:
  void send(const store::Submission& submission);
  void hear(const store::Submission& stored);
  void call(std::function<void(server::Ledger&, Time)> use);

  Timeline& timeline_;
  const History& history_;
  std::deque<Replica>& replicas_;
  std::size_t jobs_made_ = 0;
  // By client id.
  std::map<std::string, JobId> acknowledged_;
};

}  // namespace berth::simulation
