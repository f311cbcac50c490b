#pragma once

#include "simulation/stream.h"

namespace berth::simulation {

// The real executor's core, with pods that outlive it as they do in Kubernetes.
class Cluster final : executor::Link, executor::Backend {
 public:
  static constexpr int nodes = 2;
  static constexpr Amount cpus_per_node = 4000;

  Cluster(Timeline& timeline, const History& history, std::deque<Replica>& replicas,
          std::string name)
      : timeline_(timeline), history_(history), replicas_(replicas), name_(std::move(name)) {}

  // Does nothing if it is up.
  void start_executor();
  void kill_executor();
  void cut_stream();
  void partition(Duration length);
  // Somebody deletes a pod. An executor that is up sees that.
  void delete_a_pod();

  [[nodiscard]] bool is_idle() const { return pods_.empty(); }
  [[nodiscard]] std::size_t runs_started() const { return started_.size(); }

  Duration shortest_run{0};

 private:
  struct Pod {
    std::string node;
    v1::RunReport::Kind phase = v1::RunReport::PENDING;
  };

  void open(std::size_t server) override;
  void send(v1::ExecutorMessage message) override { stream_->send_up(std::move(message)); }
  void close() override { stream_->cut(timeline_.lag(), timeline_.up_to(20s)); }

  Result<executor::Inventory> open(executor::BackendEvents&) override { return inventory(); }
  void start(std::vector<v1::RunLease> leases) override;
  void stop(const std::string& run_id) override;
  void forget(const std::string& run_id) override;
  void read_log(v1::LogOrder) override { timeline_.require(false, "nobody asked for a log"); }
  void cordon(v1::CordonOrder) override { timeline_.require(false, "nobody asked for a cordon"); }
  void abandon(std::uint64_t) override { timeline_.require(false, "there was no order"); }

  [[nodiscard]] executor::Inventory inventory() const;
  void start_pod(const std::string& run_id, const std::string& node);
  void move_pod_after(Duration delay, const std::string& run_id, v1::RunReport::Kind phase);
  void report(const std::string& run_id, v1::RunReport::Kind phase);
  void handle(executor::Input input);
  void advance();
  [[nodiscard]] const Run& stored_run(const std::string& run_id);

  Timeline& timeline_;
  const History& history_;
  std::deque<Replica>& replicas_;
  const std::string name_;
  std::unique_ptr<executor::Core> core_;
  std::uint64_t lives_ = 0;
  Time wake_at_ = Time::max();
  std::shared_ptr<Stream> stream_;
  Time partitioned_until_;
  std::map<std::string, Pod> pods_;
  std::set<std::string> started_;
};

}  // namespace berth::simulation
