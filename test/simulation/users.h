#pragma once

#include <deque>

#include "simulation/replica.h"

namespace berth::simulation {

// Clients that submit until they hear back, and now and then give an order.
class Users {
 public:
  static constexpr std::array queues{"a", "b"};

  Users(Timeline& timeline, const History& history, std::deque<Replica>& replicas)
      : timeline_(timeline), history_(history), replicas_(replicas) {}

  static void define_queues(store::Catalog& catalog);

  enum class Ties { none, some };
  void submit_something(Ties ties = Ties::some);
  void cancel_something();
  void hold_or_release_something();
  void throttle_something();
  void release_everything();

  [[nodiscard]] bool have_all_answers() const { return acknowledged_.size() == items_made_; }
  [[nodiscard]] std::size_t jobs_made() const { return jobs_made_; }

 private:
  void tie(store::Submission& submission, std::size_t place);
  // Requires that one was acknowledged.
  [[nodiscard]] JobId any_acknowledged();
  void send(const store::Submission& submission);
  void hear(const store::Submission& stored);
  void call(std::function<void(server::Ledger&, Time)> use);

  Timeline& timeline_;
  const History& history_;
  std::deque<Replica>& replicas_;
  // An array is one item, and many jobs.
  std::size_t items_made_ = 0;
  std::size_t jobs_made_ = 0;
  // By client id.
  std::map<std::string, JobId> acknowledged_;
};

}  // namespace berth::simulation
