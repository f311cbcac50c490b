#pragma once

#include <functional>
#include <memory>

namespace berth::server {

using Task = std::function<void()>;

// A fixed set of threads for work that may block.
class WorkerPool {
 public:
  // With more `niceness`, they get less of a processor that others want too.
  explicit WorkerPool(std::size_t threads, int niceness = 0);
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  void post(Task task);
  // Returns a function that posts tasks which run one at a time, in order.
  [[nodiscard]] std::function<void(Task)> make_strand();
  // Finishes the tasks that are posted. Later ones never run.
  void join();

 private:
  struct Threads;
  std::unique_ptr<Threads> threads_;
};

// Apart, so that neither a flood of calls nor a crowd of watchers can hold up executors, nor large
// requests small ones.
struct Workers {
  WorkerPool calls{8};
  WorkerPool large_calls{8, /*niceness=*/5};
  WorkerPool executors{4};
  WorkerPool streams{4};
  WorkerPool questions{1};
};

}  // namespace berth::server
