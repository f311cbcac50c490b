#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "executor/executor.h"
#include "net/http/server.h"

namespace berth::executor {

// Answers Kubernetes's probes for the executors of one process. `/healthz` fails if one is stuck,
// which a restart may cure. `/readyz` fails until all have started and reached a server.
class HealthServer {
 public:
  explicit HealthServer(std::size_t executor_count) : executor_count_(executor_count) {}

  [[nodiscard]] Status listen(const net::Endpoint& endpoint);
  // The executor must outlive this.
  void add(const Executor& executor);

 private:
  void answer(net::HttpExchange& exchange);

  const std::size_t executor_count_;
  std::mutex mutex_;
  std::vector<const Executor*> executors_;
  std::unique_ptr<net::HttpServer> server_;
};

}  // namespace berth::executor
