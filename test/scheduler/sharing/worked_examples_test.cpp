// What the manuals of other schedulers work through, with Berth's settings.

#include "scheduler/support/teams.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

Wish only(std::string queue, std::string resource) {
  Wish wish = evictable(std::move(queue));
  wish.refine = [resource = std::move(resource)](SchedulingKey& key) {
    key.request = {{resource, 1000}};
  };
  return wish;
}

TEST_CASE("Kueue: a team of a cohort borrows the other's quota until that is wanted") {
  Rig rig(nodes(3, 7));
  rig.put_queues({{.name = "cohort"},
                  {.name = "a", .parent = "cohort", .guarantees = cpus(9)},
                  {.name = "b", .parent = "cohort", .guarantees = cpus(12)}});
  const Jobs a = rig.submit(evictable("a"), 30);
  CHECK(rig.count(a) == 21);
  const Jobs b = rig.submit(evictable("b"), 30);
  CHECK(counts(rig, {a, b}) == std::vector{9, 12});
  CHECK(rig.preemptions == 12);
}

TEST_CASE("Kueue: a borrowing limit of 1 on a quota of 9 is a cap of 10") {
  Rig rig(nodes(3, 7));
  rig.put_queues({{.name = "a", .amount_caps = cpus(10), .guarantees = cpus(9)},
                  {.name = "b", .guarantees = cpus(12)}});
  CHECK(rig.count(rig.submit(evictable("a"), 30)) == 10);
}

TEST_CASE("Kueue: a cohort's own quota serves a member that has none") {
  Rig rig(nodes(2, 10));
  rig.put_queues({{.name = "cohort", .guarantees = cpus(12)},
                  {.name = "member", .parent = "cohort"},
                  {.name = "outsider", .guarantees = cpus(8)}});
  const Jobs outsider = rig.submit(evictable("outsider"), 30);
  const Jobs member = rig.submit({.queue = "member"}, 30);
  CHECK(counts(rig, {member, outsider}) == std::vector{12, 8});
}

TEST_CASE("Kueue: organisations weighted three to one share so, however many teams they have") {
  Rig rig(nodes(2, 8));
  rig.put_queues({{.name = "important"},
                  {.name = "regular", .priority_factor = 3},
                  {.name = "one", .parent = "important"},
                  {.name = "two", .parent = "regular"},
                  {.name = "three", .parent = "regular"}});
  const std::vector<Jobs> jobs{rig.submit(evictable("two"), 20), rig.submit(evictable("three"), 20),
                               rig.submit(evictable("one"), 20)};
  CHECK(counts(rig, jobs) == std::vector{2, 2, 12});
}

TEST_CASE("KAI: quotas come first and the rest goes by weight, on each level and up to demand") {
  Rig rig(nodes(5, 64, 8));
  rig.put_queues({{.name = "x", .guarantees = gpus(14)},
                  {.name = "y", .priority_factor = 3, .guarantees = gpus(6)},
                  {.name = "x1", .parent = "x", .guarantees = gpus(10)},
                  {.name = "x2", .parent = "x", .guarantees = gpus(4)},
                  {.name = "x3", .parent = "x"}});
  // The 20 over quota go 15 to 5. Of x's 15, x3 wants 1 and the others halve 14.
  const std::vector<Jobs> jobs{rig.submit(on_gpus("y"), 40), rig.submit(on_gpus("x1"), 40),
                               rig.submit(on_gpus("x2"), 40), rig.submit(on_gpus("x3"), 1)};
  CHECK(counts(rig, jobs) == std::vector{11, 17, 11, 1});
}

TEST_CASE(
    "KAI: a queue under its quota reclaims from one over its own, even below its fair share") {
  Rig rig(nodes(1, 64, 12));
  rig.put_queues(
      {{.name = "owner", .guarantees = gpus(4)}, {.name = "borrower", .guarantees = gpus(1)}});
  rig.submit({.gpus = 7, .queue = "fixed"});
  const Jobs borrower = rig.submit(on_gpus("borrower"), 5);
  rig.put_queue({.name = "fixed", .priority_factor = 100});
  const Jobs owner = rig.submit(on_gpus("owner"), 8);
  CHECK(counts(rig, {owner, borrower}) == std::vector{4, 1});
}

TEST_CASE("Volcano: a child that has all the CPUs costs its sibling no GPU") {
  Rig rig(nodes(1, 10, 10));
  rig.put_queues(
      {{.name = "n2"}, {.name = "n21", .parent = "n2"}, {.name = "n22", .parent = "n2"}});
  const Jobs on_cpus = rig.submit(only("n21", "cpu"), 20);
  const Jobs rival = rig.submit(only("n1", "nvidia.com/gpu"), 20);
  const Jobs sibling = rig.submit(only("n22", "nvidia.com/gpu"), 20);
  CHECK(counts(rig, {on_cpus, rival, sibling}) == std::vector{10, 5, 5});
  rig.finish(sibling[0]);
  CHECK(counts(rig, {rival, sibling}) == std::vector{5, 5});
}

TEST_CASE("Volcano: once the CPUs are gone, the GPUs are still split evenly") {
  const bool are_nodes_late = GENERATE(false, true);
  Rig rig(are_nodes_late ? std::vector<NodeShape>() : nodes(1, 30, 30));
  rig.put_queues(
      {{.name = "n3"}, {.name = "n31", .parent = "n3"}, {.name = "n32", .parent = "n3"}});
  const std::vector<Jobs> jobs{rig.submit(only("n1", "cpu"), 30), rig.submit(only("n2", "cpu"), 30),
                               rig.submit(only("n31", "cpu"), 30),
                               rig.submit(only("n32", "nvidia.com/gpu"), 30),
                               rig.submit(only("n4", "nvidia.com/gpu"), 30)};
  rig.put_cluster({.name = "c", .nodes = nodes(1, 30, 30)});
  CHECK(counts(rig, jobs) == std::vector{10, 10, 10, 15, 15});
}

TEST_CASE("Flat queues that want memory and CPUs end with equal dominant shares") {
  Rig rig;
  const auto sized = [](std::string queue, int cpus, int gibibytes) {
    Wish wish = evictable(std::move(queue), cpus);
    wish.refine = [gibibytes](SchedulingKey& key) {
      key.request.set("memory", gibibytes * gibibyte);
    };
    return wish;
  };
  const std::vector<Jobs> jobs{rig.submit(sized("a", 1, 4), 50),
                               rig.submit(sized("b", 3, 1), GENERATE(30, 300))};
  NodeShape large = node("n", 90);
  large.allocatable.set("memory", 180 * gibibyte);
  rig.put_cluster({.name = "c", .nodes = {large}});
  CHECK(counts(rig, jobs) == std::vector{30, 20});
}

}  // namespace
}  // namespace berth::rig
