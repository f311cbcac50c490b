// What a job's end costs among many busy queues, flat and in a tree.

#include "fixtures.h"

namespace berth::bench {
namespace {

// With `levels` of four, each leaf has three queues above it, and a parent about eight children.
std::vector<QueueSpec> make_queues(std::size_t leaves, int levels) {
  std::map<std::string, QueueSpec> by_name;
  for (std::size_t leaf = 0; leaf < leaves; ++leaf) {
    std::size_t number = leaf;
    for (int level = 0; level < levels; ++level, number /= 8) {
      const std::string name = fmt::format("{}-{}", level, number);
      by_name[name] = {
          .name = name,
          .priority_factor = 1.0 + static_cast<double>(number % 3),
          .parent = level + 1 == levels ? "" : fmt::format("{}-{}", level + 1, number / 8)};
    }
  }
  std::vector<QueueSpec> queues;
  for (auto& [name, queue] : by_name) queues.push_back(std::move(queue));
  return queues;
}

// Each leaf has eight preemptible jobs, and the pool has room for a quarter of them.
double seconds_per_end(std::size_t leaves, int levels) {
  constexpr int ends = 200;
  auto shape = std::make_shared<ExecutorShape>(ExecutorShape{.name = "cluster"});
  for (std::size_t node = 0; node < leaves / 10; ++node) {
    shape->nodes.push_back(
        {std::to_string(node), "default", {{"cpu", 20'000}, {"memory", 256 * gibibyte}}});
  }
  Yard yard({shape, std::make_shared<NodeConditions>(), Yard::start});
  yard.allows_evictions = true;
  yard.engine.put_queues(make_queues(leaves, levels), yard.now);
  const auto key = std::make_shared<const SchedulingKey>(SchedulingKey{
      .request = {{"cpu", 1000}, {"memory", gibibyte}}, .priority_class = "armada-preemptible"});
  std::vector<NewJob> jobs = yard.make_jobs(8 * leaves, {&key, 1});
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    jobs[index].job_set =
        std::make_shared<const JobSet>(JobSet{fmt::format("0-{}", index % leaves), "set"});
    jobs[index].traits.requeue_if_preempted = true;
  }
  // No job starts before all are in line, so none is preempted.
  yard.engine.cordon({{"cluster", ""}});
  yard.engine.admit(jobs, yard.now);
  yard.settle();
  yard.engine.uncordon({"cluster", ""});
  yard.settle();

  const double seconds = seconds_of([&] {
    for (int end = 0; end < ends; ++end) {
      yard.end_a_run();
      yard.settle();
    }
  });
  BERTH_CHECK(yard.runs.size() == 2 * leaves);
  return seconds / ends;
}

}  // namespace
}  // namespace berth::bench

int main(int argc, char** argv) {
  using namespace berth::bench;
  const std::size_t leaves = scaled(5000, std::span(argv, argc));
  const double flat = seconds_per_end(leaves, 1);
  const double tree = seconds_per_end(leaves, 4);
  fmt::print(R"({{"tree_vs_flat": {}, "flat_end_milliseconds": {}, "tree_end_milliseconds": {}}})",
             tree / flat, flat * 1e3, tree * 1e3);
}
