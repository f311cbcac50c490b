#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include <absl/container/flat_hash_map.h>

#include "executor/executor.h"
#include "executor/log_lines.h"
#include "executor/reports.h"
#include "os/clock.h"
#include "spec/jobs/simulated_script.h"

namespace berth::executor {
namespace {

// A node with this label, whatever its value, fails every run at once.
constexpr const char* simulated_fault_label = "berth/simulatedFault";

class SimulatedBackend final : public Backend {
 public:
  explicit SimulatedBackend(std::vector<executorapi::NodeInfo> nodes) : nodes_(std::move(nodes)) {}

  ~SimulatedBackend() override {
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    schedule_changed_.notify_one();
    if (timer_.joinable()) timer_.join();
  }

  Result<Inventory> open(BackendEvents& events) override {
    events_ = &events;
    timer_ = std::thread([this] { end_runs_on_time(); });
    Inventory inventory{.nodes = nodes_};
    for (const executorapi::NodeInfo& node : nodes_) {
      if (has_gpus(node)) inventory.gpu_sharing[node.name()] = v1::GPU_SHARING_ANY;
      if (node.labels().contains(simulated_fault_label)) faulty_.insert(node.name());
    }
    return inventory;
  }

  void start(std::vector<v1::RunLease> leases) override {
    const std::lock_guard lock(mutex_);
    for (const v1::RunLease& lease : leases)
      start_run(lease.lease(), faulty_.contains(lease.node()), os::now());
  }

  void stop(const std::string& run_id) override {
    const std::lock_guard lock(mutex_);
    const auto run = runs_.find(run_id);
    if (run == runs_.end() || run->second.ending == endings_.end()) return;
    end_run(run->second, make_report(run_id, v1::RunReport::STOPPED, os::now()));
  }

  void forget(const std::string& run_id) override {
    const std::lock_guard lock(mutex_);
    runs_.erase(run_id);
  }

  void read_log(v1::LogOrder order) override {
    const std::lock_guard lock(mutex_);
    const auto run = runs_.find(order.run_id());
    if (run == runs_.end()) return events_->reply(make_last_reply(order.order(), no_log(order)));

    const std::string& output = run->second.output;
    v1::Reply reply =
        make_log_reply(order.order(), LineFilter(order, count_lines(output)).pass(output));
    reply.set_last(!order.follow() || run->second.ending == endings_.end());
    if (!reply.last()) run->second.followers.push_back(order.order());
    events_->reply(std::move(reply));
  }

  // The core drops the one reply that is still to come.
  void abandon(std::uint64_t /*order*/) override {}

  void cordon(v1::CordonOrder order) override {
    const auto node = std::ranges::find(nodes_, order.node(), &executorapi::NodeInfo::name);
    if (node == nodes_.end()) {
      return events_->reply(make_last_reply(
          order.order(), fail(ErrorCode::not_found, "there is no node {}", order.node())));
    }
    node->set_unschedulable(true);
    v1::NodeChanges changes;
    *changes.add_changed() = *node;
    if (has_gpus(*node)) (*changes.mutable_gpu_sharing())[node->name()] = v1::GPU_SHARING_ANY;
    events_->nodes_changed(std::move(changes));
    events_->reply(make_last_reply(order.order()));
  }

 private:
  // The final report of each live run, by the time at which it is due.
  using Endings = std::multimap<Time, v1::RunReport>;

  struct Play {
    // `endings_.end()` once the run has ended.
    Endings::iterator ending;
    std::string output;
    std::vector<std::uint64_t> followers;
  };

  static bool has_gpus(const executorapi::NodeInfo& node) {
    return node.total_resources().contains(std::string(resource::gpu));
  }

  static v1::RunReport plan_ending(const executorapi::JobRunLease& lease,
                                   const spec::Script& script, Time now) {
    const auto& pod = lease.job().mainobject().pod_spec().pod_spec();
    const std::int64_t limit = pod.activedeadlineseconds();
    if (limit > 0 && limit < std::chrono::ceil<std::chrono::seconds>(script.length).count()) {
      const std::chrono::seconds deadline(limit);
      return make_deadline_report(lease.job_run_id(), now + deadline, deadline);
    }
    const Time end = now + script.length;
    if (script.exit_code == 0)
      return make_report(lease.job_run_id(), v1::RunReport::SUCCEEDED, end);
    return make_exit_report(lease.job_run_id(), end, pod.containers(0).name(), script.exit_code);
  }

  void start_run(const executorapi::JobRunLease& lease, bool is_on_faulty_node, Time now) {
    const std::string& run_id = lease.job_run_id();
    Result<spec::Script> script = spec::read_script(lease.job().mainobject().pod_spec().pod_spec(),
                                                    lease.job().objectmeta().annotations());
    if (!script) {
      return events_->report(
          make_report(run_id, v1::RunReport::FAILED, now, script.error().message));
    }
    if (is_on_faulty_node) *script = {.length = Duration(0), .exit_code = 1};
    events_->report(make_report(run_id, v1::RunReport::PENDING, now));
    events_->report(make_report(run_id, v1::RunReport::RUNNING, now));

    v1::RunReport report = plan_ending(lease, *script, now);
    const Time end{Duration(report.unix_millis())};
    Play& play = runs_[run_id];
    play.ending = endings_.emplace(end, std::move(report));
    if (!script->output.empty()) {
      play.output =
          LineStamper().add(script->output + (script->output.ends_with('\n') ? "" : "\n"), now);
    }
    if (end == now) {
      end_run(play, std::move(play.ending->second));
    } else if (play.ending == endings_.begin()) {
      schedule_changed_.notify_one();
    }
  }

  void end_run(Play& play, v1::RunReport report) {
    endings_.erase(std::exchange(play.ending, endings_.end()));
    for (const std::uint64_t order : play.followers) events_->reply(make_last_reply(order));
    report.mutable_log_tail()->set_lines(play.output);
    events_->report(std::move(report));
  }

  void end_runs_on_time() {
    std::unique_lock lock(mutex_);
    while (!closing_) {
      if (endings_.empty()) {
        schedule_changed_.wait(lock);
      } else if (const Time due = endings_.begin()->first; due > os::now()) {
        schedule_changed_.wait_until(lock, due);
      } else {
        v1::RunReport& report = endings_.begin()->second;
        Play& play = runs_.at(report.run_id());
        end_run(play, std::move(report));
      }
    }
  }

  std::vector<executorapi::NodeInfo> nodes_;
  std::set<std::string> faulty_;
  BackendEvents* events_ = nullptr;

  std::mutex mutex_;
  std::condition_variable schedule_changed_;
  absl::flat_hash_map<std::string, Play> runs_;
  Endings endings_;
  bool closing_ = false;
  std::thread timer_;
};

}  // namespace

std::unique_ptr<Backend> make_simulated_backend(std::vector<executorapi::NodeInfo> nodes) {
  return std::make_unique<SimulatedBackend>(std::move(nodes));
}

}  // namespace berth::executor
