#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "executor/executor.h"
#include "executor/process/host.h"
#include "executor/process/job_command.h"
#include "executor/process/output.h"
#include "executor/process/process_run.h"
#include "executor/process/run_tunnels.h"
#include "executor/reports.h"
#include "model/ids.h"
#include "os/clock.h"

namespace berth::executor {
namespace {

constexpr Duration start_check_period = std::chrono::milliseconds(5);
constexpr Duration follow_check_period = std::chrono::milliseconds(25);
constexpr Duration host_sample_period = std::chrono::seconds(1);
// The server stores only a tail, and a quick job may end before its reader has asked.
constexpr Duration long_output_lifetime = std::chrono::minutes(10);
constexpr std::size_t most_kept_outputs = 32;

// Two executors in one folder would each report, stop and remove the other's runs.
Result<os::Descriptor> claim_state_directory(const std::filesystem::path& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory / "runs", error);
  if (!error) ::chmod((directory / "runs").c_str(), 0700);
  os::Descriptor lock(::open((directory / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (error || !lock.is_open()) {
    const std::string problem = error ? error.message() : os::system_problem();
    return invalid("cannot keep the executor's state in {}: {}; choose another folder",
                   directory.string(), problem);
  }
  // Unlike flock's, this kind of lock is not held on by a child that has yet to exec.
  if (::lockf(lock.get(), F_TLOCK, 0) != 0) {
    return fail(ErrorCode::failed_precondition,
                "another executor is using {}; stop it, or give this one another folder",
                directory.string());
  }
  return lock;
}

// All state belongs to one thread, to which the public methods hand their work.
class ProcessBackend final : public Backend {
 public:
  explicit ProcessBackend(ProcessOptions options) : options_(std::move(options)) {}

  ~ProcessBackend() override {
    tunnels_.clear();
    if (!thread_.joinable()) return;
    post([this] { closing_ = true; });
    thread_.join();
    for (const auto& [expiry, run_id] : retired_) runs_.at(run_id).folder().remove();
  }

  Result<Inventory> open(BackendEvents& events) override {
    events_ = &events;
    BERTH_ASSIGN(lock_, claim_state_directory(options_.state_directory));
    runs_directory_ = std::filesystem::absolute(options_.state_directory / "runs");
    BERTH_ASSIGN(Host host, describe_host(options_));
    gpus_ = GpuAssigner(host.gpus);
    Inventory inventory{.nodes = {std::move(host.node)}, .runs = adopt_runs()};
    if (!host.gpus.devices.empty()) {
      inventory.gpu_sharing[inventory.nodes.front().name()] = v1::GPU_SHARING_ANY;
    }
    thread_ = std::thread([this] { work(); });
    return inventory;
  }

  void start(std::vector<v1::RunLease> leases) override {
    post([this, leases = std::move(leases)]() mutable {
      point_names_at_this_host(leases);
      for (v1::RunLease& lease : leases) launch(lease);
    });
  }

  void stop(const std::string& run_id) override {
    post([this, run_id] {
      if (const auto run = runs_.find(run_id); run != runs_.end()) run->second.stop();
    });
  }

  void forget(const std::string& run_id) override {
    post([this, run_id] { retire(run_id); });
  }

  void read_log(v1::LogOrder order) override {
    post([this, order = std::move(order)] { begin_reading(order); });
  }

  Status tunnel(const v1::TunnelOrder& order) override {
    return tunnels_.take(
        order, *events_,
        [this](const v1::TunnelOrder& first, Tunnel& tunnel, const std::stop_token& stop) {
          return serve_run_tunnel(RunFolder(runs_directory_ / first.run_id()), first, tunnel, stop);
        });
  }

  void abandon(std::uint64_t order) override {
    tunnels_.abandon(order);
    post([this, order] { readings_.erase(order); });
  }

  void cordon(v1::CordonOrder order) override {
    events_->reply(make_last_reply(
        order.order(),
        fail(ErrorCode::failed_precondition,
             "node {} is not in a Kubernetes cluster; use `berth cordon`", order.node())));
  }

 private:
  struct Reading {
    std::string run_id;
    bool follow = false;
    OutputReader reader;
  };

  void post(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    ::eventfd_write(wake_.get(), 1);
  }

  std::vector<std::function<void()>> take_tasks() {
    const std::lock_guard lock(mutex_);
    eventfd_t ignored = 0;
    ::eventfd_read(wake_.get(), &ignored);
    return std::exchange(tasks_, {});
  }

  void work() {
    // A supervisor may end just as we write to it.
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

    while (!closing_) {
      for (const auto& task : take_tasks()) task();
      const bool more_to_read = serve_readings();
      sample_runs();
      remove_expired();
      watch_runs(more_to_read || closing_ ? Duration(0) : patience());
    }
  }

  ProcessRun& add_run(const std::string& run_id) {
    return runs_.try_emplace(run_id, run_id, RunFolder(runs_directory_ / run_id), *events_)
        .first->second;
  }

  std::vector<FoundRun> adopt_runs() {
    std::vector<FoundRun> found;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(runs_directory_, ignored)) {
      const std::string run_id = entry.path().filename();
      if (!parse_run_id(run_id)) continue;
      const RunFolder folder(entry.path());
      const std::optional<v1::RunLease> lease = folder.lease();
      if (!lease) {
        folder.remove();
        continue;
      }
      found.push_back({.run_id = run_id, .node = lease->node()});
      ProcessRun& run = add_run(run_id);
      run.adopt();
      if (!run.has_ended()) gpus_.adopt(*lease);
    }
    return found;
  }

  void launch(v1::RunLease& lease) {
    const std::string run_id = lease.lease().job_run_id();
    if (runs_.contains(run_id)) {
      return events_->report(make_report(run_id, v1::RunReport::RETURNED, os::now(),
                                         "this run has been started before"));
    }
    gpus_.assign(lease);
    ProcessRun& run = add_run(run_id);
    run.launch(lease);
    if (run.has_ended()) gpus_.release(run_id);
  }

  [[nodiscard]] Duration patience() const {
    const bool any_starting =
        std::ranges::any_of(runs_, [](const auto& run) { return run.second.is_starting(); });
    if (any_starting) return start_check_period;
    return readings_.empty() ? host_sample_period : follow_check_period;
  }

  void watch_runs(Duration patience) {
    std::vector<pollfd> watched{{wake_.get(), POLLIN, 0}};
    for (const auto& [run_id, run] : runs_) watched.push_back({run.control(), 0, 0});
    ::poll(watched.data(), watched.size(), static_cast<int>(patience.count()));

    auto state = watched.begin();
    for (auto& [run_id, run] : runs_) {
      if ((++state)->revents != 0) {
        run.conclude();
        gpus_.release(run_id);
      } else if (run.is_starting()) {
        run.check_start();
      }
    }
  }

  void sample_runs() {
    const auto ticks = std::chrono::steady_clock::now();
    if (ticks < sample_at_ || runs_.size() == retired_.size()) return;
    sample_at_ = ticks + host_sample_period;
    const ProcessTable processes;
    const Time now = os::now();
    for (auto& [run_id, run] : runs_) run.sample(processes, now);
  }

  void retire(const std::string& run_id) {
    const auto run = runs_.find(run_id);
    const auto is_this = [&](const auto& entry) { return entry.second == run_id; };
    if (run == runs_.end() || std::ranges::any_of(retired_, is_this)) return;
    run->second.folder().retire();
    const Duration lifetime = run->second.has_long_output() ? long_output_lifetime : Duration(0);
    retired_.emplace(os::now() + lifetime, run_id);
  }

  void remove_expired() {
    const Time now = os::now();
    for (auto entry = retired_.begin(); entry != retired_.end();) {
      if (entry->first > now && retired_.size() <= most_kept_outputs) return;
      const std::string& run_id = entry->second;
      const auto reads_it = [&](const auto& reading) { return reading.second.run_id == run_id; };
      if (std::ranges::any_of(readings_, reads_it)) {
        ++entry;
        continue;
      }
      runs_.at(run_id).folder().remove();
      runs_.erase(run_id);
      entry = retired_.erase(entry);
    }
  }

  void begin_reading(const v1::LogOrder& order) {
    const auto run = runs_.find(order.run_id());
    if (run == runs_.end()) return events_->reply(make_last_reply(order.order(), no_log(order)));
    const RunFolder& folder = run->second.folder();
    if (const auto lease = order.container().empty() ? std::nullopt : folder.lease()) {
      if (const Status known = check_container(lease->lease(), order); !known) {
        return events_->reply(make_last_reply(order.order(), known));
      }
    }
    readings_.emplace(order.order(),
                      Reading{order.run_id(), order.follow(), {folder.output(), order}});
  }

  // One part for each reader, so that none holds up the others. True if any may have more.
  bool serve_readings() {
    bool more = false;
    for (auto entry = readings_.begin(); entry != readings_.end();) {
      if (events_->replies_backed_up()) return false;
      auto& [order, reading] = *entry;
      const bool has_ended = runs_.at(reading.run_id).has_ended();
      if (std::optional<v1::LogText> text = reading.reader.next(has_ended)) {
        more = true;
        if (!text->lines().empty() || !text->unfinished().empty()) {
          events_->reply(make_log_reply(order, std::move(*text)));
        }
      } else if (has_ended || !reading.follow || reading.reader.is_full()) {
        events_->reply(make_last_reply(order));
        entry = readings_.erase(entry);
        continue;
      }
      ++entry;
    }
    return more;
  }

  ProcessOptions options_;
  BackendEvents* events_ = nullptr;
  os::Descriptor lock_;
  std::filesystem::path runs_directory_;

  // Unlike the rest, these belong to the thread that calls the backend.
  Tunnels tunnels_;

  GpuAssigner gpus_;
  std::map<std::string, ProcessRun> runs_;
  // Runs that the server is done with, by when their folders go.
  std::multimap<Time, std::string> retired_;
  std::map<std::uint64_t, Reading> readings_;
  std::chrono::steady_clock::time_point sample_at_;
  bool closing_ = false;

  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  os::Descriptor wake_{::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Backend> make_process_backend(ProcessOptions options) {
  return std::make_unique<ProcessBackend>(std::move(options));
}

}  // namespace berth::executor
