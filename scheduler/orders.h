#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "scheduler/engine.h"
#include "scheduler/world.h"

namespace berth::scheduler {

// Users' orders on jobs. They take effect in order, and so many jobs at a time that one for a
// million jobs stalls nothing.
class Orders {
 public:
  enum class Kind : std::uint8_t { cancel, preempt, reprioritize };

  explicit Orders(World& world) : world_(world) {}

  // Returns how many jobs the order covers.
  std::size_t give(Kind kind, const JobSelector& selector, Request request,
                   std::uint32_t priority = 0);
  void carry_out();
  [[nodiscard]] bool are_unfinished() const { return !orders_.empty(); }

 private:
  struct Order {
    Kind kind;
    std::shared_ptr<const Request> request;
    std::uint32_t priority = 0;
    bool names_jobs = false;
    std::vector<jobdb::Ticket> jobs;
    std::size_t done = 0;
    std::size_t out_of_line = 0;
  };

  void clear_lines();
  void preempt(Job& job, const Order& order);
  void reprioritize(Job& job, const Order& order);

  World& world_;
  std::deque<Order> orders_;
};

// Stops the runs on a node or a cluster and requeues their jobs. Returns how many.
std::size_t requeue_place(World& world, const NodeAddress& place, const Request& request);

}  // namespace berth::scheduler
