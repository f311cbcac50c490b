// What one placement costs as the cluster grows. See docs/performance.md.

#include <algorithm>
#include <chrono>
#include <random>
#include <string_view>

#include "scheduler/engine.h"

namespace berth {
namespace {

constexpr Amount gibibyte = Amount{1} << 30;

// Real nodes of one type differ by a little memory, and foreign pods differ from node to node.
ExecutorRecord make_cluster(std::size_t size, Time now) {
  std::mt19937_64 random(1);
  auto shape = std::make_shared<ExecutorShape>(ExecutorShape{.name = "cluster"});
  auto conditions = std::make_shared<NodeConditions>();
  for (std::size_t index = 0; index < size; ++index) {
    const auto cpus = static_cast<Amount>(32 + 32 * (random() % 4));
    const std::string name = fmt::format("node-{:06}", index);
    shape->nodes.push_back(
        {.name = name,
         .pool = "default",
         .allocatable = {{"cpu", cpus * 1000},
                         {"memory", cpus * 8 * gibibyte - static_cast<Amount>(random() % 4096)},
                         {"nvidia.com/gpu", index % 3 == 0 ? 8000 : 0},
                         {"pods", 110'000}},
         .labels = {{"kubernetes.io/hostname", name}, {"zone", std::to_string(random() % 3)}}});
    (*conditions)[name].foreign_use = {{"cpu", static_cast<Amount>(random() % 16) * 500},
                                       {"memory", static_cast<Amount>(random() % 32) * gibibyte}};
  }
  return {shape, conditions, now};
}

std::vector<KeyPtr> make_keys() {
  std::vector<KeyPtr> keys;
  for (Amount index = 0; index < 48; ++index) {
    SchedulingKey key{.request = {{"cpu", 1000 << index % 4},
                                  {"memory", gibibyte << index / 4 % 6},
                                  {"nvidia.com/gpu", index % 5 == 0 ? 1000 : 0}},
                      .priority_class = "armada-default"};
    if (index % 7 == 0) key.node_selector = {{"zone", std::to_string(index % 3)}};
    keys.push_back(std::make_shared<const SchedulingKey>(std::move(key)));
  }
  return keys;
}

class PlacementBench {
 public:
  explicit PlacementBench(std::size_t nodes) {
    const ExecutorRecord cluster = make_cluster(nodes, now_);
    engine_.refresh({&cluster, 1}, now_);
    engine_.reconcile({.executor = "cluster", .instance = 1}, now_);
    for (int queue = 0; queue < 10; ++queue) {
      job_sets_.push_back(std::make_shared<const JobSet>(JobSet{std::to_string(queue), "set"}));
      engine_.put_queue({.name = job_sets_.back()->queue}, now_);
    }
    (void)place(10 * nodes);
  }

  // Ends runs at random, which leaves gaps all over the cluster, and times their replacements.
  double nanoseconds_per_placement() {
    constexpr std::size_t batch = 5000;
    std::vector<double> times;
    for (int repeat = 0; repeat < 15; ++repeat) {
      for (std::size_t ended = 0; ended < batch; ++ended) {
        std::swap(runs_[random_() % runs_.size()], runs_.back());
        engine_.report("cluster", {.run = runs_.back(), .kind = ReportKind::succeeded}, now_);
        runs_.pop_back();
      }
      (void)engine_.take_changes();
      times.push_back(place(batch) / batch);
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

 private:
  // Gives the nanoseconds from admission until all are leased.
  double place(std::size_t count) {
    now_ += Duration(1);
    std::vector<NewJob> jobs;
    for (std::size_t index = 0; index < count; ++index) {
      jobs.push_back({ids_.next_job(now_),
                      {},
                      job_sets_[random_() % job_sets_.size()],
                      {.key = keys_[random_() % keys_.size()], .deadline_seconds = 3600}});
    }
    const std::size_t expected = runs_.size() + count;
    const auto began = std::chrono::steady_clock::now();
    engine_.admit(jobs, now_);
    while (engine_.next_wakeup() <= now_) {
      engine_.schedule(now_);
      for (const Lease& lease : engine_.take_changes().leases) runs_.push_back(lease.run.id);
    }
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - began;
    BERTH_CHECK(runs_.size() == expected);
    return taken.count();
  }

  Time now_{std::chrono::years(50)};
  Engine engine_{{.max_unacknowledged_jobs_per_executor = UINT32_MAX}, 1, now_};
  IdSource ids_{1};
  std::mt19937_64 random_{2};
  const std::vector<KeyPtr> keys_ = make_keys();
  std::vector<JobSetPtr> job_sets_;
  std::vector<RunId> runs_;
};

}  // namespace
}  // namespace berth

int main(int argc, char** argv) {
  const std::size_t small = argc > 1 && std::string_view(argv[1]) == "--quick" ? 1000 : 5000;
  const double on_small = berth::PlacementBench(small).nanoseconds_per_placement();
  const double on_large = berth::PlacementBench(10 * small).nanoseconds_per_placement();
  fmt::print("{{\"placement_growth\": {}, \"placement_nanoseconds\": {}}}\n", on_large / on_small,
             on_large);
}
