#include "scheduler/support/teams.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

NodeShape tainted(NodeShape shape) {
  shape.taints = {{"special"}};
  return shape;
}

NodeShape of_model(NodeShape shape, const std::string& model) {
  shape.labels["model"] = model;
  return shape;
}

Wish refined(Wish wish, std::function<void(SchedulingKey&)> refine) {
  wish.refine = std::move(refine);
  return wish;
}

// Gives the running jobs of two queues, of which the first came early.
std::vector<int> contend(Rig& rig, Wish wish, int jobs = 100) {
  wish.queue = "first";
  const Jobs first = rig.submit(wish, jobs);
  wish.queue = "second";
  return counts(rig, {first, rig.submit(wish, jobs)});
}

TEST_CASE("Nodes that no job tolerates are nobody's share") {
  Rig rig({node("worker", 8), tainted(node("control", 24))});
  CHECK(contend(rig, evictable("")) == std::vector{4, 4});
  CHECK(rig.standing("first").pools.at(0).actual_share == Approx(0.5));
}

TEST_CASE("The idle CPUs of tainted GPU nodes dilute no share of the CPU nodes") {
  Rig rig({node("cpu", 8), tainted(node("gpu", 96, 8))});
  rig.submit(refined(on_gpus("trainers"),
                     [](SchedulingKey& key) { key.tolerations = {{.any_value = true}}; }),
             20);
  CHECK(contend(rig, evictable("")) == std::vector{4, 4});
}

TEST_CASE("Queues that want one model of GPU share that, whatever others do on the rest") {
  Rig rig({of_model(node("new", 64, 8), "new"), of_model(node("old", 64, 24), "old")});
  const auto on = [](std::string model) {
    return refined(on_gpus("third"), [model = std::move(model)](SchedulingKey& key) {
      key.node_selector["model"] = model;
    });
  };
  rig.submit(on("old"), GENERATE(0, 100));
  CHECK(contend(rig, on("new")) == std::vector{4, 4});
}

TEST_CASE("A queue that can use only a few nodes is entitled to no more than those") {
  Rig rig({of_model(node("small", 2), "small"), node("large", 22)});
  const Jobs few = rig.submit(
      refined(evictable("few"), [](SchedulingKey& key) { key.node_selector["model"] = "small"; }),
      100);
  CHECK(contend(rig, evictable("")) == std::vector{11, 11});
  CHECK(rig.count(few) == 2);
}

TEST_CASE("Every device counts, and so do pod slots") {
  const std::string scarce = GENERATE("amd.com/gpu", "pods");
  NodeShape shape = node("n", 1000);
  shape.allocatable.set(scarce, 8000);
  Rig rig({shape});
  const auto wish = refined(evictable(""), [&](SchedulingKey& key) {
    if (scarce != "pods") key.request.set(scarce, 1000);
  });
  CHECK(contend(rig, wish, 10) == std::vector{4, 4});
}

TEST_CASE("A queue that wants only CPUs takes no part of the GPUs") {
  Rig rig(nodes(1, 64, 12));
  rig.submit(evictable("cpus"), 40);
  CHECK(contend(rig, on_gpus("")) == std::vector{6, 6});
}

TEST_CASE("Cordoned GPU nodes are no part of the shares, though many CPUs are left") {
  Rig rig({node("cpu", 1000), node("x", 16, 8), node("y", 16, 8)});
  rig.engine->cordon({{"c", "y"}});
  CHECK(contend(rig, on_gpus("")) == std::vector{4, 4});
}

TEST_CASE("A sibling's hoard of memory does not keep a team from its CPUs") {
  Rig rig(nodes(1, 21));
  rig.put_queues(
      {{.name = "lab"}, {.name = "hoarder", .parent = "lab"}, {.name = "team", .parent = "lab"}});
  rig.submit({.queue = "hoarder",
              .refine = [](SchedulingKey& key) { key.request.set("memory", 900 * gibibyte); }});
  const Jobs rival = rig.submit(evictable("rival"), 600);
  const Jobs team = rig.submit(evictable("team"), 600);
  CHECK(rig.count(team) >= 9);
  CHECK(rig.count(rival) >= 10);
}

}  // namespace
}  // namespace berth::rig
