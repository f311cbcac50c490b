#pragma once

#include <algorithm>
#include <chrono>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "scheduler/engine.h"

// What the programs that drive the engine alone have in common.

namespace berth::bench {

constexpr Amount gibibyte = Amount{1} << 30;

template <typename Work>
double seconds_of(const Work& work) {
  const auto began = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The first argument divides every size.
inline std::size_t scaled(std::size_t size, std::span<char*> arguments) {
  return arguments.size() > 1 ? size / std::stoul(arguments[1]) : size;
}

// Real nodes of one type differ by a little memory, and foreign pods differ from node to node.
inline ExecutorRecord mixed_cluster(std::size_t size, Time now) {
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

inline std::vector<KeyPtr> mixed_keys() {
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

// An engine with one cluster and ten queues.
class Yard {
 public:
  static constexpr Time start{std::chrono::years(50)};

  explicit Yard(const ExecutorRecord& cluster, SchedulingConfig config = {})
      : engine(without_lease_limit(std::move(config)), 1, start) {
    engine.refresh({&cluster, 1}, now);
    engine.reconcile({.executor = "cluster", .instance = 1}, now);
    for (int queue = 0; queue < 10; ++queue) {
      job_sets_.push_back(std::make_shared<const JobSet>(JobSet{std::to_string(queue), "set"}));
      engine.put_queue({.name = job_sets_.back()->queue}, now);
    }
  }

  // They take the queues in turn, and the keys at random.
  std::vector<NewJob> make_jobs(std::size_t count, std::span<const KeyPtr> keys) {
    now += Duration(1);
    std::vector<NewJob> jobs;
    for (std::size_t index = 0; index < count; ++index) {
      jobs.push_back({ids_.next_job(now),
                      {},
                      job_sets_[index % job_sets_.size()],
                      {.key = keys[random_() % keys.size()], .deadline_seconds = 3600}});
    }
    return jobs;
  }

  // Runs rounds until the engine is at rest.
  void settle() {
    do {
      engine.schedule(now);
      const Changes changes = engine.take_changes();
      BERTH_CHECK(changes.stops.empty() || allows_evictions);
      for (const Lease& lease : changes.leases) runs.push_back(lease.run.id);
      for (const auto& stop : changes.stops) {
        std::erase(runs, stop.run);
        engine.report("cluster", {.run = stop.run, .kind = ReportKind::stopped}, now);
      }
    } while (engine.next_wakeup().value_or(Time::max()) <= now);
  }

  void end_a_run() {
    std::swap(runs[random_() % runs.size()], runs.back());
    engine.report("cluster", {.run = runs.back(), .kind = ReportKind::succeeded}, now);
    runs.pop_back();
  }

  Time now = start;
  Engine engine;
  std::vector<RunId> runs;
  bool allows_evictions = false;

 private:
  static SchedulingConfig without_lease_limit(SchedulingConfig config) {
    config.max_unacknowledged_jobs_per_executor = UINT32_MAX;
    return config;
  }

  IdSource ids_{1};
  std::mt19937_64 random_{2};
  std::vector<JobSetPtr> job_sets_;
};

}  // namespace berth::bench
