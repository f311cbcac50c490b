#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

NodeShape sharing_node(std::string name, int gpus, GpuSharing sharing = GpuSharing::any,
                       int gibibytes = 0) {
  NodeShape shape = node(std::move(name), 64, gpus);
  shape.gpu_sharing = sharing;
  if (gibibytes > 0) shape.labels["nvidia.com/gpu.memory"] = std::to_string(gibibytes * 1024);
  return shape;
}

Wish part_of_gpu(Amount thousandths, Wish wish = {}, const std::string& pod_namespace = "default") {
  wish.refine = [=](SchedulingKey& key) {
    key.request.set(resource::gpu, thousandths);
    key.pod_namespace = pod_namespace;
  };
  return wish;
}

Wish gpu_memory(int gibibytes) {
  return {.refine = [=](SchedulingKey& key) { key.gpu_memory = gibibytes * gibibyte; }};
}

int device_of(const Rig& rig, JobId job) { return rig.run_of(job).placement->gpus.at(0); }

TEST_CASE("A part lies on one GPU, which is whole again when its last sharer leaves") {
  Rig rig({sharing_node("n1", 2)});
  const Jobs large = rig.submit(part_of_gpu(600), 2);
  const JobId small = rig.submit(part_of_gpu(100));
  const JobId half = rig.submit(part_of_gpu(500));
  CHECK(device_of(rig, large[0]) != device_of(rig, large[1]));
  CHECK(rig.why(half).pools.at(0).reason == "needs 0.5 GPUs; the most free on one GPU is 0.4");
  rig.cancel(half);

  const JobId whole = rig.submit({.gpus = 1});
  const JobId with_small = large[device_of(rig, large[0]) == device_of(rig, small) ? 0 : 1];
  rig.restart();
  rig.finish(with_small);
  CHECK(rig.why(whole).pools.at(0).reason ==
        "needs 1 GPU; the most free on one node is 0, not counting parts of shared GPUs");
  rig.finish(small);
  REQUIRE(rig.runs(whole));
  CHECK(device_of(rig, whole) == device_of(rig, small));
}

TEST_CASE("A cluster that cannot share says so") {
  Rig rig({sharing_node("n1", 2, GpuSharing::none), node("n2", 64)});
  const JobId job = rig.submit(part_of_gpu(500));
  CHECK(rig.state(job) == JobState::rejected);
  CHECK(rig.message(job).find("cluster c cannot share GPUs") != std::string::npos);
}

TEST_CASE("Where claims belong to namespaces, so do shared GPUs") {
  Rig rig({sharing_node("n1", 1, GpuSharing::within_namespace)});
  rig.submit(part_of_gpu(300, {.deadline = 2h}, "vision"));
  rig.restart();
  const JobId stranger = rig.submit(part_of_gpu(300, {}, "speech"));
  CHECK(rig.why(stranger).summary.find("no other namespace shares") != std::string::npos);
  CHECK(rig.runs(rig.submit(part_of_gpu(300, {.deadline = 1h}, "vision"))));
}

TEST_CASE("Memory of a GPU is the part that it comes to on the run's node") {
  Rig rig({sharing_node("n1", 1, GpuSharing::any, 16), sharing_node("n2", 1, GpuSharing::any, 80)});
  const Jobs jobs = rig.submit(gpu_memory(8), 13);
  CHECK(rig.count(jobs) == 12);
  for (const JobId job : std::span(jobs).first(12)) {
    CHECK(rig.run_of(job).key->request.get(resource::gpu) ==
          (rig.node_of(job) == "n1" ? 500 : 100));
  }
  rig.restart();
  CHECK(rig.standing("q").pools.at(0).allocated.get(resource::gpu) == 2000);
  CHECK(rig.why(jobs.back()).pools.at(0).reason ==
        "needs 8Gi of one GPU's memory; the most free on one is 0");
  CHECK(rig.message(rig.submit(gpu_memory(96))).find("the most that a GPU has is 80Gi") !=
        std::string::npos);

  rig.report(jobs[0], ReportKind::returned, std::make_shared<const Failure>(), true);
  CHECK(rig.jobs.at(jobs[0]).job.traits.key->request.get(resource::gpu) == 0);
}

TEST_CASE("A stream of sharers does not starve a job that needs a whole GPU") {
  Rig rig({sharing_node("n1", 1)});
  const JobId first = rig.submit(part_of_gpu(300, {.deadline = 1h}));
  const JobId whole = rig.submit({.gpus = 1});
  const JobId too_long = rig.submit(part_of_gpu(300, {.deadline = 2h}));
  const JobId in_time = rig.submit(part_of_gpu(300, {.deadline = 1h}));
  CHECK(rig.why(too_long).pools.at(0).code == "reservation");
  rig.finish(in_time);
  rig.finish(first);
  CHECK(rig.runs(whole));
}

TEST_CASE("Preemption empties one GPU, and nobody joins it meanwhile") {
  Rig rig({sharing_node("n1", 2)});
  const Jobs sharers = rig.submit(part_of_gpu(400, evictable("q")), 4);
  rig.stops_at_once = false;
  const JobId whole = rig.submit({.gpus = 1, .priority_class = urgent});
  CHECK(rig.preemptions == 2);
  const JobId small = rig.submit(part_of_gpu(200));
  rig.let_stops_finish();
  CHECK(rig.runs(whole));
  CHECK(rig.runs(small));
  CHECK(rig.count(sharers) == 2);
}

TEST_CASE("Caps and fair shares count parts") {
  Rig rig({sharing_node("n1", 2)});
  rig.put_queue({.name = "capped", .amount_caps = {{"nvidia.com/gpu", 500}}});
  const Jobs capped = rig.submit(part_of_gpu(250, {.queue = "capped"}), 3);
  CHECK(rig.count(capped) == 2);
  for (const JobId job : capped) rig.cancel(job);

  const Jobs early = rig.submit(part_of_gpu(250, evictable("early")), 8);
  const Jobs late = rig.submit(part_of_gpu(250, evictable("late")), 8);
  CHECK(rig.count(early) == 4);
  CHECK(rig.count(late) == 4);
}

TEST_CASE("Parts that cannot be evicted leave a guarantee its whole GPUs") {
  Rig rig({sharing_node("n1", 8)});
  rig.put_queue({.name = "owner", .guarantees = {{"nvidia.com/gpu", 3000}}});
  const Jobs large = rig.submit(part_of_gpu(510), 8);
  CHECK(rig.count(large) == 5);
  CHECK(rig.why(large.back()).pools.at(0).code == "guarantee");
  CHECK(rig.count(rig.submit(part_of_gpu(400), 8)) == 5);
  CHECK(!rig.runs(rig.submit({.gpus = 1})));
  CHECK(rig.count(rig.submit({.gpus = 1, .queue = "owner"}, 3)) == 3);
}

TEST_CASE("Memory of a GPU counts towards a cap by the GPUs that suit the job") {
  Rig rig({sharing_node("n1", 1, GpuSharing::any, 16), sharing_node("n2", 1, GpuSharing::any, 80)});
  rig.put_queue({.name = "q", .amount_caps = {{"nvidia.com/gpu", 400}}});
  const Wish on_large_gpu{.refine = [](SchedulingKey& key) {
    key.gpu_memory = 16 * gibibyte;
    key.node_selector = {{"nvidia.com/gpu.memory", "81920"}};
  }};
  CHECK(rig.count(rig.submit(on_large_gpu, 3)) == 2);
}

TEST_CASE("Reports give each GPU's sharers") {
  Rig rig({sharing_node("n1", 4)});
  const Jobs sharers = rig.submit(part_of_gpu(500), 2);
  rig.submit({.gpus = 1});
  const NodeStanding standing = rig.engine->nodes("", "", "").at(0);
  REQUIRE(standing.gpus.size() == 2);
  CHECK(standing.gpus[0].jobs == sharers);
  CHECK(standing.gpus[0].allocated == 1000);
  const ClusterPool pool = rig.engine->clusters(rig.now).at(0).pools.at(0);
  CHECK(pool.shared_gpus == 1);
  CHECK(pool.free_gpus == 2000);
}

}  // namespace
}  // namespace berth::rig
