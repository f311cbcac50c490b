#include "executor/executor.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "executor/core.h"
#include "executor/grpc_link.h"
#include "executor/inbox.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"

namespace berth::executor {
namespace {

constexpr Duration last_reports_patience = std::chrono::seconds(1);
constexpr Duration longest_rest = std::chrono::minutes(1);

std::vector<net::ChannelOptions> each_server(const net::ChannelOptions& servers) {
  std::vector<net::ChannelOptions> each;
  for (std::string& address : split_list(servers.address)) {
    each.push_back(servers);
    each.back().address = std::move(address);
  }
  return each;
}

// Gives the core a thread, a clock and a connection.
class ThreadedExecutor final : public Executor {
 public:
  ThreadedExecutor(std::vector<net::ChannelOptions> servers, std::unique_ptr<Backend> backend)
      : link_(std::move(servers), inbox_), backend_(std::move(backend)) {}

  ~ThreadedExecutor() override {
    if (!thread_.joinable()) return;
    {
      std::unique_lock lock(mutex_);
      advanced_.wait_for(lock, last_reports_patience, [this] { return !core_->is_delivering(); });
      stopping_ = true;
    }
    inbox_.wake();
    thread_.join();
  }

  Status open(CoreSettings settings) {
    BERTH_ASSIGN(Inventory inventory, backend_->open(inbox_));
    log::info("executor started", {{"name", settings.name},
                                   {"nodes", inventory.nodes.size()},
                                   {"recovered_runs", inventory.runs.size()}});
    core_.emplace(std::move(settings), std::move(inventory), link_, *backend_, os::random_seed());
    advanced_at_ = steady_now();
    thread_ = std::thread([this] { run(); });
    return {};
  }

  void return_runs(Duration patience) override {
    std::unique_lock lock(mutex_);
    core_->handle(Leave{}, steady_now());
    inbox_.wake();
    advanced_.wait_for(lock, patience, [this] { return !core_->holds_runs(); });
  }

  [[nodiscard]] bool is_stuck() const override {
    return steady_now() - advanced_at_.load() > 2 * longest_rest;
  }
  [[nodiscard]] bool is_connected() const override { return is_connected_; }

 private:
  // The time of day, but safe from steps of the clock, which would stall heartbeats.
  [[nodiscard]] Time steady_now() const {
    return started_ + std::chrono::floor<Duration>(std::chrono::steady_clock::now() - ticks_);
  }

  void run() {
    for (Duration patience{0};;) {
      std::vector<Input> inputs = inbox_.take(patience);
      const std::lock_guard lock(mutex_);
      if (stopping_) return;
      const Time now = steady_now();
      for (Input& input : inputs) core_->handle(std::move(input), now);
      patience = std::min<Duration>(core_->advance(now) - now, longest_rest);
      advanced_at_ = now;
      is_connected_ = core_->is_connected();
      advanced_.notify_all();
    }
  }

  const Time started_ = os::now();
  const std::chrono::steady_clock::time_point ticks_ = std::chrono::steady_clock::now();
  std::atomic<Time> advanced_at_ = started_;
  std::atomic<bool> is_connected_ = false;
  Inbox inbox_;
  GrpcLink link_;
  std::unique_ptr<Backend> backend_;

  std::mutex mutex_;
  std::condition_variable advanced_;
  std::optional<Core> core_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<Executor>> Executor::start(ExecutorOptions options,
                                                  std::unique_ptr<Backend> backend) {
  std::vector<net::ChannelOptions> servers = each_server(options.server);
  if (servers.empty()) return invalid("no server is given; pass --server HOST:PORT");
  CoreSettings settings{.name = std::move(options.name),
                        .pool = std::move(options.pool),
                        .minimum_job_size = std::move(options.minimum_job_size),
                        .server_count = servers.size(),
                        .usage_interval = options.usage_interval,
                        .categories = std::move(options.categories),
                        .allows_exec = options.allows_exec};
  auto executor = std::make_unique<ThreadedExecutor>(std::move(servers), std::move(backend));
  BERTH_TRY(executor->open(std::move(settings)));
  return std::unique_ptr<Executor>(std::move(executor));
}

}  // namespace berth::executor
