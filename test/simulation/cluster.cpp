#include "simulation/cluster.h"

#include "executor/reports.h"
#include "spec/wire/wire_values.h"

namespace berth::simulation {
namespace {

bool is_over(v1::RunReport::Kind phase) { return phase > v1::RunReport::RUNNING; }

}  // namespace

void Cluster::start_executor() {
  if (core_) return;
  ++lives_;
  wake_at_ = Time::max();
  core_ = std::make_unique<executor::Core>(
      executor::CoreSettings{.name = name_, .server_count = replicas_.size()}, inventory(),
      static_cast<Link&>(*this), static_cast<Backend&>(*this), timeline_.roll());
  for (const auto& [run_id, pod] : pods_) report(run_id, pod.phase);
  advance();
}

void Cluster::kill_executor() {
  if (!core_) return;
  close();
  core_.reset();
  ++lives_;
}

void Cluster::cut_stream() { stream_->cut(timeline_.up_to(3s), timeline_.up_to(20s)); }

void Cluster::partition(Duration length) {
  partitioned_until_ = std::max(partitioned_until_, timeline_.now() + length);
  stream_->go_dark();
}

void Cluster::delete_a_pod() {
  if (pods_.empty()) return;
  const auto pod = std::next(pods_.begin(), static_cast<int>(timeline_.below(pods_.size())));
  if (!core_) {
    pods_.erase(pod);
  } else {
    move_pod_after(0s, pod->first, v1::RunReport::RETURNED);
  }
}

void Cluster::open(std::size_t server) {
  stream_ =
      Stream::open(timeline_, replicas_[server], [this, life = lives_](executor::Input input) {
        if (life == lives_) handle(std::move(input));
      });
  if (timeline_.now() < partitioned_until_) stream_->cut(timeline_.up_to(20s), 0s);
}

executor::Inventory Cluster::inventory() const {
  executor::Inventory inventory;
  for (int number = 0; number < nodes; ++number) {
    executorapi::NodeInfo& node = inventory.nodes.emplace_back();
    node.set_name(fmt::format("node-{}", number));
    spec::set_quantities(*node.mutable_total_resources(), {{"cpu", cpus_per_node}});
    *node.mutable_allocatable_resources() = node.total_resources();
  }
  for (const auto& [run_id, pod] : pods_) inventory.runs.push_back({run_id, pod.node});
  return inventory;
}

void Cluster::start(std::vector<v1::RunLease> leases) {
  for (const v1::RunLease& lease : leases) start_pod(lease.lease().job_run_id(), lease.node());
}

void Cluster::start_pod(const std::string& run_id, const std::string& node) {
  timeline_.require(started_.insert(run_id).second, "run {} started twice", run_id);
  if (stored_run(run_id).id.empty()) return;
  pods_[run_id] = {node};
  report(run_id, v1::RunReport::PENDING);
  const Duration pending = timeline_.lag();
  const Duration running = shortest_run + timeline_.up_to(timeline_.one_in(4) ? 40s : 2s);
  move_pod_after(pending, run_id, v1::RunReport::RUNNING);
  move_pod_after(pending + running, run_id,
                 timeline_.one_in(12) ? v1::RunReport::FAILED : v1::RunReport::SUCCEEDED);
}

void Cluster::stop(const std::string& run_id) {
  timeline_.require(is_final(stored_run(run_id).state), "run {} was stopped while it was live",
                    run_id);
  move_pod_after(timeline_.up_to(2s), run_id, v1::RunReport::STOPPED);
}

void Cluster::forget(const std::string& run_id) {
  timeline_.require(is_final(stored_run(run_id).state),
                    "the end of run {} was acknowledged, but is not stored", run_id);
  pods_.erase(run_id);
}

void Cluster::move_pod_after(Duration delay, const std::string& run_id, v1::RunReport::Kind phase) {
  timeline_.after(delay, [this, run_id, phase] {
    const auto pod = pods_.find(run_id);
    if (pod == pods_.end() || is_over(pod->second.phase)) return;
    pod->second.phase = phase;
    report(run_id, phase);
  });
}

// Reports may overtake each other, and some come twice.
void Cluster::report(const std::string& run_id, v1::RunReport::Kind phase) {
  for (int copies = timeline_.one_in(10) ? 2 : 1; copies > 0; --copies) {
    timeline_.after(timeline_.lag(), [this, life = lives_, run_id, phase] {
      if (life == lives_ && core_) handle(executor::make_report(run_id, phase, timeline_.now()));
    });
  }
}

void Cluster::handle(executor::Input input) {
  core_->handle(std::move(input), timeline_.now());
  advance();
}

void Cluster::advance() {
  const Time due = core_->advance(timeline_.now());
  if (due >= wake_at_) return;
  wake_at_ = due;
  timeline_.at(due, [this, due, life = lives_] {
    if (life != lives_ || wake_at_ != due) return;
    wake_at_ = Time::max();
    advance();
  });
}

const Run& Cluster::stored_run(const std::string& run_id) {
  static const Run none;
  const auto found = history_.runs.find(parse_run_id(run_id).value());
  timeline_.require(found != history_.runs.end(), "run {} left before its commit", run_id);
  return found == history_.runs.end() ? none : found->second;
}

}  // namespace berth::simulation
