#pragma once

#include <functional>
#include <list>
#include <memory>
#include <vector>

#include "scheduler/engine.h"
#include "store/batch/batch.h"

namespace berth::server {

// What a user's command has the engine do with the jobs that it covers.
using Order = std::function<void(Engine&, const JobSelector&, Time)>;

// The tasks that the engine has yet to get. A large array is acknowledged once it is stored itself,
// and its tasks then follow a batch at a time, so that it holds up nobody.
class TaskBacklog {
 public:
  // Does nothing for an empty range.
  void add(store::TaskRange tasks);

  // Keeps an order for the tasks that it covers here. The result expires when all have had it.
  [[nodiscard]] std::weak_ptr<const void> keep(const JobSelector& jobs, const Order& order);

  // Arrays take turns. What is taken must come back through `admitted` before the next call.
  [[nodiscard]] std::vector<store::TaskRange> take(std::size_t most_tasks);
  // The engine has these now.
  void admitted(const store::TaskRange& tasks, Engine& engine, Time now);

  [[nodiscard]] bool empty() const { return arrays_.empty(); }
  [[nodiscard]] std::uint64_t count(std::string_view queue) const;

 private:
  struct StandingOrder {
    // Its ids are sorted.
    JobSelector jobs;
    Order order;
  };
  struct Array {
    store::TaskRange rest;
    std::vector<std::shared_ptr<const StandingOrder>> orders;
  };

  std::list<Array> arrays_;
};

}  // namespace berth::server
