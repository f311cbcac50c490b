// What a placement costs by the default score, beside best fit and as the cluster grows.

#include "fixtures.h"

namespace berth::bench {
namespace {

constexpr double wanted_fill = 0.85;
constexpr std::size_t batch = 1000;

// Three models of GPU, on nodes that each have their own amount of memory and of foreign use.
ExecutorRecord gpu_cluster(std::size_t size) {
  struct Model {
    const char* name;
    Amount gpus;
    Amount cpus;
  };
  constexpr std::array<Model, 4> models{{{"a", 8, 96}, {"a", 8, 128}, {"b", 4, 64}, {"c", 2, 64}}};
  std::mt19937_64 random(1);
  auto shape = std::make_shared<ExecutorShape>(ExecutorShape{.name = "cluster"});
  auto conditions = std::make_shared<NodeConditions>();
  for (std::size_t index = 0; index < size; ++index) {
    const Model& model = models[index % models.size()];
    const std::string name = fmt::format("node-{:06}", index);
    const Amount memory = model.cpus * 6 * gibibyte - static_cast<Amount>(random() % 4096);
    shape->nodes.push_back({.name = name,
                            .pool = "default",
                            .allocatable = {{"cpu", model.cpus * 1000},
                                            {"memory", memory},
                                            {"nvidia.com/gpu", model.gpus * one_gpu},
                                            {"pods", 110'000}},
                            .labels = {{"kubernetes.io/hostname", name}, {"model", model.name}},
                            .gpu_sharing = GpuSharing::any});
    (*conditions)[name].foreign_use = {{"cpu", static_cast<Amount>(random() % 8) * 250}};
  }
  return {shape, conditions, Yard::start};
}

// Of 200 kinds, 40% want a part of a GPU, 45% one, 5% several and 10% none. A tenth name a model.
std::vector<KeyPtr> gpu_keys() {
  std::mt19937_64 random(3);
  std::vector<KeyPtr> keys;
  for (std::size_t index = 0; index < 200; ++index) {
    Amount gpus = one_gpu;
    if (index < 80) gpus = 50 * static_cast<Amount>(1 + random() % 17);
    if (index >= 170) gpus = index < 180 ? 2 * one_gpu << index % 3 : 0;
    const Amount cpus = (gpus == 0 ? one_gpu : gpus) * static_cast<Amount>(4 + random() % 12);
    SchedulingKey key{
        .request = {{"cpu", cpus},
                    {"memory", cpus * static_cast<Amount>(2 + random() % 5) * gibibyte / 1000},
                    {"nvidia.com/gpu", gpus}},
        .priority_class = "armada-default"};
    if (index % 10 == 5 && gpus <= one_gpu)
      key.node_selector = {{"model", index < 100 ? "a" : "b"}};
    keys.push_back(std::make_shared<const SchedulingKey>(std::move(key)));
  }
  return keys;
}

// So many jobs hold `wanted_fill` of the GPUs.
std::size_t count_jobs_for(const ExecutorRecord& cluster, std::span<const KeyPtr> keys) {
  Amount capacity = 0;
  Amount wanted = 0;
  for (const NodeShape& node : cluster.shape->nodes)
    capacity += node.allocatable.get(resource::gpu);
  for (const KeyPtr& key : keys) wanted += key->request.get(resource::gpu);
  return static_cast<std::size_t>(wanted_fill * static_cast<double>(capacity) /
                                  static_cast<double>(wanted) * static_cast<double>(keys.size()));
}

// A well-filled cluster on which jobs end at random, and as many arrive.
class BusyYard {
 public:
  BusyYard(std::size_t nodes, PlacementScore score)
      : cluster_(gpu_cluster(nodes)),
        yard_(cluster_, {.reservations = false, .placement_score = score}) {
    for (std::size_t admitted = 0; admitted < live_; admitted += batch) {
      place(std::min(batch, live_ - admitted));
    }
  }

  // From admission to lease. The first batches only warm the caches.
  double seconds_per_placement() {
    const std::size_t count = std::min(batch, live_ / 10);
    std::vector<double> times;
    for (int repeat = 0; repeat < 8; ++repeat) {
      for (std::size_t ended = 0; ended < count; ++ended) yard_.end_a_run();
      yard_.settle();
      const double seconds = place(count);
      // A few may be left waiting, under either score.
      BERTH_CHECK(100 * yard_.runs.size() > 90 * live_);
      if (repeat >= 3) times.push_back(seconds / static_cast<double>(count));
    }
    return median(times);
  }

 private:
  double place(std::size_t count) {
    const std::vector<NewJob> jobs = yard_.make_jobs(count, keys_);
    return seconds_of([&] {
      yard_.engine.admit(jobs, yard_.now);
      yard_.settle();
    });
  }

  const ExecutorRecord cluster_;
  const std::vector<KeyPtr> keys_ = gpu_keys();
  const std::size_t live_ = count_jobs_for(cluster_, keys_);
  Yard yard_;
};

}  // namespace
}  // namespace berth::bench

int main(int argc, char** argv) {
  using namespace berth::bench;
  using berth::PlacementScore;
  const std::size_t nodes = scaled(50'000, std::span<char*>(argv, argc));
  BusyYard small(nodes / 10, PlacementScore::keep_gpus_usable);
  BusyYard large(nodes, PlacementScore::keep_gpus_usable);
  BusyYard by_best_fit(nodes, PlacementScore::best_fit);
  // They take turns, so that a slow spell of the machine falls on all three.
  std::vector<double> times;
  std::vector<double> versus_best_fit;
  std::vector<double> growths;
  for (int turn = 0; turn < 21; ++turn) {
    const double on_small = small.seconds_per_placement();
    times.push_back(large.seconds_per_placement());
    growths.push_back(times.back() / on_small);
    versus_best_fit.push_back(times.back() / by_best_fit.seconds_per_placement());
  }
  fmt::print(R"({{"scored_vs_best_fit": {}, "scored_growth": {}, "scored_nanoseconds": {}}})",
             median(versus_best_fit), median(growths), median(times) * 1e9);
}
