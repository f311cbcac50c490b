#include "executor/health.h"

#include <algorithm>

namespace berth::executor {

Status HealthServer::listen(const net::Endpoint& endpoint) {
  const auto handler = [this](const std::shared_ptr<net::HttpExchange>& exchange) {
    answer(*exchange);
    return std::shared_ptr<net::HttpObserver>();
  };
  BERTH_ASSIGN(server_, net::HttpServer::start({.endpoint = endpoint,
                                                .handler = handler,
                                                .max_connections = 100,
                                                .max_buffered_bytes = 1 << 20,
                                                .patience = std::chrono::seconds(10)}));
  return {};
}

void HealthServer::add(const Executor& executor) {
  const std::lock_guard lock(mutex_);
  executors_.push_back(&executor);
}

void HealthServer::answer(net::HttpExchange& exchange) {
  const auto say = [&](int status, std::string_view text) {
    exchange.respond(status, "text/plain; charset=utf-8", text);
  };
  const std::string& path = exchange.request().path;
  if (path != "/healthz" && path != "/readyz") return say(404, "ask for /healthz or /readyz\n");
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(executors_, &Executor::is_stuck))
    return say(503, "the executor is stuck\n");
  if (path == "/healthz") return say(200, "ok\n");
  if (executors_.size() < executor_count_) return say(503, "the executor is starting\n");
  if (!std::ranges::all_of(executors_, &Executor::is_connected))
    return say(503, "the executor cannot reach a server\n");
  say(200, "ok\n");
}

}  // namespace berth::executor
