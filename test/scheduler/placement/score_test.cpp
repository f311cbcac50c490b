#include <random>

#include "scheduler/placement/scoring/job_mix.h"
#include "scheduler/placement/scoring/leftovers.h"
#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

const SchedulingConfig by_best_fit{.placement_score = PlacementScore::best_fit};

NodeShape shareable(std::string name, int cpus, int gpus, Labels labels = {}) {
  NodeShape shape = node(std::move(name), cpus, gpus);
  shape.gpu_sharing = GpuSharing::any;
  shape.labels = std::move(labels);
  return shape;
}

Wish asking_for(Amount thousandths, int cpus = 1, const Labels& selector = {}) {
  return {.cpus = cpus, .refine = [=](SchedulingKey& key) {
            key.request.set(resource::gpu, thousandths);
            key.node_selector = selector;
          }};
}

// They come and go, so only what the pool has learned of them remains.
void show(Rig& rig, const std::vector<Wish>& wishes, int times = 10) {
  for (int time = 0; time < times; ++time) {
    for (const Wish& wish : wishes) rig.cancel(rig.submit(wish));
  }
}

Amount unusable_on(const Rig& rig, std::string_view name) {
  return rig.engine->nodes("", "", name).at(0).unusable_gpus;
}

TEST_CASE("Jobs without GPUs go to nodes without any, though GPUs are busy") {
  const bool is_best_fit = GENERATE(false, true);
  Rig rig({node("cpus", 96), node("gpus", 64, 8)}, is_best_fit ? by_best_fit : SchedulingConfig());
  rig.submit({.cpus = 8, .gpus = 8});
  const std::string expected = is_best_fit ? "gpus" : "cpus";
  CHECK(rig.node_of(rig.submit({.cpus = 24})) == expected);
  for (const JobId member : rig.submit_gang({.cpus = 4}, 2)) CHECK(rig.node_of(member) == expected);
  CHECK(rig.count(rig.submit({.cpus = 20}, 6)) == 5);
}

TEST_CASE("A job that wants many CPUs goes where it strands no GPU") {
  const bool is_best_fit = GENERATE(false, true);
  Rig rig({node("lean", 40, 4), node("rich", 128, 4)},
          is_best_fit ? by_best_fit : SchedulingConfig());
  show(rig, {{.cpus = 10, .gpus = 1}});
  rig.submit({.cpus = 32, .gpus = GENERATE(0, 1)});
  CHECK(rig.count(rig.submit({.cpus = 10, .gpus = 1}, 7)) == (is_best_fit ? 4 : 7));
}

TEST_CASE("A part leaves a rest that the usual parts can fill") {
  Rig rig({shareable("n1", 64, 1, {{"name", "n1"}}), shareable("n2", 64, 1, {{"name", "n2"}})});
  show(rig, {asking_for(400), asking_for(600), asking_for(200)});
  rig.submit(asking_for(600, 1, {{"name", "n1"}}));
  rig.submit(asking_for(500, 1, {{"name", "n2"}}));
  // Best fit would take the 0.4 that is free on n1, and leave 0.1 that nobody wants.
  CHECK(rig.node_of(rig.submit(asking_for(300))) == "n2");
  CHECK(rig.count(rig.submit_all(
            {{"q", asking_for(400).traits()}, {"q", asking_for(200).traits()}})) == 2);
}

TEST_CASE("Equal parts fill one GPU before they take another") {
  const Amount part = GENERATE(2, 7, 100, 250, 333, 500);
  Rig rig({shareable("n1", 2000, 4)});
  const int per_gpu = static_cast<int>(one_gpu / part);
  for (int job = 0; job < 2 * per_gpu; ++job) rig.submit(asking_for(part, 0));
  CHECK(rig.runs(rig.submit({.gpus = 2})));
}

TEST_CASE("A job that could run anywhere leaves the GPUs that others depend on") {
  Rig rig({shareable("rare", 64, 2, {{"model", "rare"}}), shareable("common", 64, 8)});
  CHECK(rig.node_of(rig.submit({.gpus = 1})) == "rare");
  show(rig, {asking_for(1000, 1, {{"model", "rare"}})});
  CHECK(rig.node_of(rig.submit({.gpus = 1})) == "common");
}

TEST_CASE("Free GPUs are unusable if no recent job could use them, also after a restart") {
  Rig rig({shareable("n1", 20, 4)});
  rig.submit(asking_for(700, 8));
  CHECK(unusable_on(rig, "n1") == 300);
  rig.submit(asking_for(1000, 8));
  CHECK(unusable_on(rig, "n1") == 2300);
  rig.restart();
  CHECK(unusable_on(rig, "n1") == 2300);

  const Wish modest = asking_for(100, 1);
  CHECK(rig.engine->dry_run("q", std::vector(1, modest.traits()), rig.now).at(0).placement);
  rig.settle();
  CHECK(unusable_on(rig, "n1") == 2300);
  show(rig, {modest}, 1);
  CHECK(unusable_on(rig, "n1") == 0);
}

TEST_CASE("The mix outlasts a sweep, forgets old jobs, and has a bounded size") {
  scheduler::JobMix mix;
  const auto add = [&](Amount gpus, Amount cpus) {
    nodedb::Amounts need;
    need.set(nodedb::gpu_slot, gpus);
    need.set(nodedb::cpu_slot, cpus);
    mix.add(need, 1, {}, 0);
    mix.fade();
  };
  const auto pods_with = [&](Amount gpus) {
    double pods = 0;
    for (const auto& [key, shape] : mix.shapes()) pods += shape.gpus == gpus ? shape.pods : 0;
    return pods;
  };
  add(250, 1000);
  for (int job = 0; job < 100'000; ++job) add(1000, 1000);
  CHECK(pods_with(250) == 1);
  CHECK(pods_with(1000) < 100);
  for (int job = 0; job < 10'000; ++job) add(500 + job % 2, 1000);
  CHECK(pods_with(250) == 0);
  for (int job = 0; job < 5000; ++job) add(1 + job % 999, Amount{1} << job % 40);
  CHECK(mix.shapes().size() <= scheduler::JobMix::most_shapes);
}

TEST_CASE("Leftovers keep a finite cost however the parts change") {
  std::mt19937 random(1);
  scheduler::Leftovers leftovers;
  scheduler::WorkMeter work;
  for (int change = 0; change < 100; ++change) {
    std::vector<scheduler::Leftovers::Part> parts;
    const Amount widest_step = 1 + random() % (change % 2 == 0 ? 3 : 600);
    for (Amount size = 1 + random() % widest_step; size < one_gpu && parts.size() < 32;
         size += 1 + random() % widest_step) {
      parts.push_back({size, 1.0 / (1 + random() % 20'000)});
    }
    leftovers.follow(parts, work);
    for (const Amount part : {1, 333, 999}) {
      REQUIRE(std::abs(leftovers.cost(part, one_gpu)) < 1e5);
    }
  }
}

TEST_CASE("With whole GPUs alone at stake, the default decides as best fit does", "[property]") {
  const int cpus_per_gpu = GENERATE(0, 1, 12, 16);
  const auto play = [&](const SchedulingConfig& config) {
    Rig rig(nodes(12, 96, 8), config);
    std::mt19937 random(cpus_per_gpu);
    Jobs live;
    for (int step = 0; step < 400; ++step) {
      const int gpus = std::array{1, 1, 1, 2, 3, 4, 4, 6}[random() % 8];
      live.push_back(rig.submit({.cpus = cpus_per_gpu * gpus,
                                 .gpus = gpus,
                                 .refine = [](auto& key) { key.request.set("memory", 0); }}));
      if (live.size() < 25) continue;
      std::swap(live[random() % live.size()], live.back());
      rig.cancel(live.back());
      live.pop_back();
    }
    std::vector<std::string> chosen;
    for (const Lease& lease : rig.leases) chosen.push_back(lease.run.placement->address.node);
    return chosen;
  };
  CHECK(play({}) == play(by_best_fit));
}

TEST_CASE("A dry run chooses the node that the submission then gets", "[property]") {
  std::vector<NodeShape> shapes;
  for (int index = 0; index < 30; ++index) {
    shapes.push_back(shareable(fmt::format("n{}", index), 32 << index % 3, 2 << index / 3 % 3));
  }
  Rig rig(shapes);
  rig.put_queue({.name = "q"});
  std::mt19937 random(1);
  for (int step = 0; step < 100; ++step) {
    const Amount gpus = std::array{0, 150, 300, 450, 700, 1000, 1000, 2000}[random() % 8];
    const Wish wish = asking_for(gpus, 1 + static_cast<int>(random() % 16));
    const auto outcomes = rig.engine->dry_run("q", std::vector(1, wish.traits()), rig.now);
    REQUIRE(outcomes.at(0).placement);
    REQUIRE(rig.node_of(rig.submit(wish)) == outcomes[0].placement->address.node);
  }
}

TEST_CASE("The work of a scored placement does not grow with the nodes") {
  const auto work_on = [](int count) {
    std::vector<NodeShape> shapes;
    for (int index = 0; index < count; ++index) {
      shapes.push_back(shareable(fmt::format("n{}", index), 64 + index % 64, 8));
    }
    Rig rig(shapes);
    show(rig, {asking_for(300, 4), asking_for(1000, 12), asking_for(500, 8)});
    return rig.work_of([&] { rig.submit(asking_for(300, 4), 20); });
  };
  CHECK(work_on(2000) < 2 * work_on(100));
}

}  // namespace
}  // namespace berth::rig
