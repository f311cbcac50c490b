// The nodes, jobs and steps of three of Armada's benchmarks. docs/performance.md compares them.

#include <nlohmann/json.hpp>

#include "fixtures.h"
#include "nodedb/selection.h"
#include "scheduler/placement/score.h"

namespace berth::bench {
namespace {

constexpr int repeats = 21;

ExecutorRecord even_cluster(std::size_t size, Amount cpus_in_use) {
  auto shape = std::make_shared<ExecutorShape>(ExecutorShape{.name = "cluster"});
  auto conditions = std::make_shared<NodeConditions>();
  for (std::size_t index = 0; index < size; ++index) {
    const std::string name = fmt::format("node-{:06}", index);
    shape->nodes.push_back({.name = name,
                            .pool = "default",
                            .allocatable = {{"cpu", 32'000}, {"memory", 256 * gibibyte}},
                            .labels = {{"kubernetes.io/hostname", name}}});
    (*conditions)[name].foreign_use = {{"cpu", cpus_in_use * 1000}};
  }
  return {shape, conditions, Yard::start};
}

KeyPtr small_job() {
  return std::make_shared<const SchedulingKey>(
      SchedulingKey{.request = {{"cpu", 1000}, {"memory", 4 * gibibyte}},
                    .priority_class = "armada-preemptible"});
}

// For each job in turn: find the nodes that suit it, choose the best, and bind it. Then undo all.
double seconds_to_place(std::size_t nodes, Amount cpus_in_use, std::uint32_t jobs) {
  const ExecutorRecord record = even_cluster(nodes, cpus_in_use);
  nodedb::Fleet fleet;
  fleet.update(fleet.cluster("cluster"), record.shape, record.conditions);
  nodedb::NodeDb& pool = fleet.pool("default");
  const KeyPtr key = small_job();
  nodedb::Need need{fleet.slots().to_dense(key->request)};
  need.set(nodedb::pods_slot, nodedb::one_pod);

  const auto place_all = [&] {
    std::vector<nodedb::Node*> bound;
    for (std::uint32_t job = 0; job < jobs; ++job) {
      nodedb::Node* node = nullptr;
      const auto score = [&](nodedb::Node& candidate) {
        if (node == nullptr || scheduler::scores_better(candidate, *node)) node = &candidate;
      };
      nodedb::select(fleet, pool, {*key, need}).offer_candidates(need, nodedb::Access::open, score);
      BERTH_CHECK(node != nullptr);
      node->runs.push_back(job);
      nodedb::NodeDb::edit(*node, [&](nodedb::Node& edited) { edited.taken.add(need); });
      bound.push_back(node);
    }
    BERTH_CHECK(pool.groups().begin()->second.free[nodedb::cpu_slot] == 0);
    for (nodedb::Node* node : bound) {
      if (node->runs.empty()) continue;
      node->runs.clear();
      nodedb::NodeDb::edit(*node, [](nodedb::Node& edited) { edited.taken = {}; });
    }
  };
  std::vector<double> times(repeats);
  for (double& seconds : times) seconds = seconds_of(place_all);
  return median(times);
}

// The same through the whole engine, with the default score: from the jobs' admission until their
// leases, runs and events have been taken from it.
double seconds_to_lease(std::size_t nodes, Amount cpus_in_use, std::uint32_t count) {
  Yard yard(even_cluster(nodes, cpus_in_use));
  std::vector<double> times(repeats);
  for (double& seconds : times) {
    std::vector<NewJob> jobs = yard.make_jobs(count, std::array{small_job()});
    for (NewJob& job : jobs) job.job_set = jobs.front().job_set;
    seconds = seconds_of([&] {
      yard.engine.admit(jobs, yard.now);
      yard.settle();
    });
    BERTH_CHECK(yard.runs.size() == count);
    for (const RunId run : std::exchange(yard.runs, {})) {
      yard.engine.report("cluster", {.run = run, .kind = ReportKind::succeeded}, yard.now);
    }
    yard.settle();
  }
  return median(times);
}

// 100 full nodes, and 10 queues that each submitted 32,000 jobs. Gives the time of a round that
// keeps nothing of the last, and of one that knows that nothing has changed.
std::pair<double, double> seconds_per_round() {
  ExecutorRecord record = even_cluster(100, 0);
  Yard yard(record);
  yard.engine.admit(yard.make_jobs(320'000, std::array{small_job()}), yard.now);
  yard.settle();

  std::vector<double> full;
  std::vector<double> unchanged;
  for (std::uint32_t repeat = 0; repeat < repeats; ++repeat) {
    // A change in an executor's terms voids every verdict, share and reservation plan.
    auto shape = std::make_shared<ExecutorShape>(*record.shape);
    shape->max_pod_sets = 100 + repeat;
    record.shape = shape;
    const std::uint64_t verdicts = yard.engine.assigner_counters().cache_misses;
    full.push_back(seconds_of([&] {
      yard.engine.refresh({&record, 1}, yard.now);
      yard.settle();
    }));
    BERTH_CHECK(yard.engine.assigner_counters().cache_misses > verdicts);
    unchanged.push_back(seconds_of([&] { yard.settle(); }));
  }
  BERTH_CHECK(yard.runs.size() == 3200);
  return {median(full), median(unchanged)};
}

}  // namespace
}  // namespace berth::bench

int main() {
  using namespace berth::bench;
  const auto [full, unchanged] = seconds_per_round();
  const nlohmann::json seconds{{"empty", seconds_to_place(1000, 0, 32'000)},
                               {"nearly_full", seconds_to_place(10'000, 31, 10'000)},
                               {"engine_empty", seconds_to_lease(1000, 0, 32'000)},
                               {"engine_nearly_full", seconds_to_lease(10'000, 31, 10'000)},
                               {"round", full},
                               {"unchanged_round", unchanged}};
  fmt::print("{}\n", seconds.dump());
}
