#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "scheduler/engine.h"

// An engine with all that surrounds it in a server: a store, a clock, and executors that do as they
// are told. It fails the test as soon as a node is overfilled or a gang starts in part.

namespace berth::rig {

using namespace std::chrono_literals;

constexpr Amount gibibyte = Amount{1} << 30;
constexpr const char* preemptible = "armada-preemptible";
// Both are added to every rig's configuration, at priority 2000. The second is preemptible.
constexpr const char* urgent = "urgent";
constexpr const char* urgent_preemptible = "urgent-preemptible";

[[nodiscard]] NodeShape node(std::string name, int cpus, int gpus = 0, std::string pool = "a");
[[nodiscard]] std::vector<NodeShape> nodes(int count, int cpus, int gpus = 0);

struct Wish {
  int cpus = 1;
  int gpus = 0;
  std::string queue = "q";
  std::string priority_class = "armada-default";
  Duration deadline{0};
  std::uint32_t priority = 0;
  bool requeue = false;
  bool fail_fast = false;
  // For all else that a key can say.
  std::function<void(SchedulingKey&)> refine;
  std::shared_ptr<const GangSpec> gang;
  JobExtras extras;
  Conditions conditions;
  std::string owner;
  std::string name;

  [[nodiscard]] JobTraits traits() const;
};

// Preemptible, and queued again if it is preempted.
[[nodiscard]] inline Wish evictable(std::string queue, int cpus = 1) {
  return {.cpus = cpus, .queue = std::move(queue), .priority_class = preemptible, .requeue = true};
}

using Jobs = std::vector<JobId>;

class Rig {
 public:
  struct StoredJob {
    NewJob job;
    JobProgress progress;
    RunId run;
    FailurePtr failure;
    std::vector<JobEvent> events;
  };

  explicit Rig(std::vector<NodeShape> shapes = {}, SchedulingConfig settings = {});

  // Each of these ends by letting the engine come to rest.
  void put_cluster(ExecutorShape shape, NodeConditions conditions = {});
  void remove_cluster(const std::string& name);
  void put_queue(const QueueSpec& queue) { put_queues({queue}); }
  void put_queues(const std::vector<QueueSpec>& specs);
  JobId submit(const Wish& wish);
  Jobs submit(const Wish& wish, int count);
  Jobs submit_gang(Wish wish, std::uint32_t size, std::string uniformity_label = {});
  Jobs submit_all(const std::vector<std::pair<std::string, JobTraits>>& queued,
                  const Conditions& conditions = {});
  // Takes indices and perhaps a throttle. Gives the array's id.
  JobId submit_array(const Wish& wish, std::string_view shape);
  void report(JobId job, ReportKind kind, FailurePtr failure = nullptr, bool attempted = false);
  void finish(JobId job) { report(job, ReportKind::succeeded); }
  void cancel(JobId job);
  void let_stops_finish();
  // Executors that are not `silent` keep reporting meanwhile.
  void wait(Duration duration);
  // Loads a new engine from what was stored.
  void restart();
  // The same, and the new one takes over from the old, as after a change of `config`.
  void reload();
  void list_runs(const std::string& executor, bool resend = false);
  void settle();

  [[nodiscard]] Jobs tasks(JobId array) const;
  [[nodiscard]] JobState state(JobId job) const { return jobs.at(job).progress.state; }
  [[nodiscard]] bool runs(JobId job) const { return state(job) == JobState::running; }
  [[nodiscard]] int count(const Jobs& some, JobState wanted = JobState::running) const;
  [[nodiscard]] QueueStanding standing(std::string_view queue) const {
    return engine->queues(now, queue).at(0);
  }
  [[nodiscard]] const Run& run_of(JobId job) const { return stored_runs.at(jobs.at(job).run); }
  [[nodiscard]] std::string node_of(JobId job) const { return run_of(job).placement->address.node; }
  [[nodiscard]] std::string message(JobId job) const;
  [[nodiscard]] std::vector<EventKind> events(JobId job) const;
  [[nodiscard]] Explanation why(JobId job) { return engine->explain(job, now).value(); }

  // In the engine's own units, which do not depend on the machine.
  [[nodiscard]] std::uint64_t work_of(const std::function<void()>& change) const;

  SchedulingConfig config;
  Time now = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);
  std::unique_ptr<Engine> engine;

  // How the executors behave.
  bool starts_runs = true;
  bool stops_at_once = true;
  std::set<std::string> silent;
  std::uint64_t instance = 1;
  std::optional<ResourceList> room;
  // Sees each batch before the executors act on it.
  std::function<void(const Changes&)> observer;

  std::map<std::string, ExecutorRecord> executors;
  std::map<std::string, QueueSpec> queues;
  std::map<JobId, StoredJob> jobs;
  std::map<JobId, NewArray> arrays;
  std::set<JobId> ended_arrays;
  std::map<RunId, Run> stored_runs;
  HealthRecords stored_health;
  // What the executors hold, and which of that they were told to stop.
  std::map<RunId, Run> held;
  std::set<RunId> stopping;
  std::vector<Lease> leases;
  int preemptions = 0;
  std::uint64_t work_of_longest_round = 0;

 private:
  void load();
  void refresh();
  void recall_ended_runs();
  void store(const Changes& changes);
  void answer(std::span<const JobId> inquiries) const;
  void obey(const Changes& changes);
  void check_room(const NodeAddress& address, ResourceTotals used) const;
  void end(RunId run, RunReport report);

  IdSource ids_{1};
  int gangs_ = 0;
};

}  // namespace berth::rig
