#include "scheduler/support/teams.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

TEST_CASE("A guarantee comes back whatever the borrower's class and the settings") {
  SchedulingConfig config{.protected_fraction_of_fair_share = GENERATE(1.0, 100.0)};
  config.pools = {{.name = "a", .disable_fairshare_scheduling = GENERATE(false, true)}};
  Rig rig(nodes(2, 64, 8), config);
  rig.put_queue({.name = "owner", .priority_factor = 100, .guarantees = gpus(8)});
  Wish borrowing = on_gpus("borrower");
  borrowing.priority_class = GENERATE(preemptible, urgent_preemptible);
  const Jobs borrower = rig.submit(borrowing, 20);
  const Jobs owner = rig.submit(on_gpus("owner", 2), 4);
  CHECK(counts(rig, {owner, borrower}) == std::vector{4, 8});
  CHECK(rig.preemptions == 8);
}

TEST_CASE("A guarantee is taken back from whoever is furthest over, and the victim is told") {
  Rig rig(nodes(1, 64, 16), {.protected_fraction_of_fair_share = 100});
  rig.put_queue({.name = "owner", .guarantees = gpus(4)});
  const Jobs large = rig.submit(on_gpus("large"), 11);
  const Jobs small = rig.submit(on_gpus("small"), 5);
  rig.submit({.gpus = 4, .queue = "owner"});
  CHECK(counts(rig, {large, small}) == std::vector{7, 5});
  CHECK_THAT(rig.message(large.back()),
             ContainsSubstring("room that is guaranteed to queue owner"));
}

TEST_CASE(
    "A job that cannot be evicted leaves idle guarantees their room, and is told how to borrow") {
  Rig rig(nodes(2, 64, 8));
  rig.put_queues({{.name = "owner", .guarantees = gpus(10, GENERATE("", "a"))},
                  {.name = "other", .guarantees = gpus(2)}});
  const Jobs fixed = rig.submit({.gpus = 1, .queue = "other"}, 8);
  CHECK(rig.count(fixed) == 6);
  const Explanation why = rig.why(fixed.back());
  CHECK(why.pools.at(0).code == "guarantee");
  CHECK_THAT(why.summary, ContainsSubstring("queue owner's guarantee of 10 GPUs; it could borrow"));
  CHECK(rig.count(rig.submit({.queue = "other"}, 4)) == 4);
  CHECK(rig.count(rig.submit(on_gpus("other"), 12)) == 10);
  CHECK(rig.count(rig.submit({.gpus = 1, .queue = "owner"}, 12)) == 10);
}

TEST_CASE("A guarantee holds under a parent's cap, against siblings of either kind") {
  Rig rig(nodes(4, 64, 8));
  rig.put_queues({{.name = "lab", .amount_caps = gpus(8)},
                  {.name = "owner", .priority_factor = 100, .parent = "lab", .guarantees = gpus(6)},
                  {.name = "sibling", .parent = "lab"}});
  CHECK(rig.count(rig.submit({.gpus = 1, .queue = "sibling"}, 3)) == 2);
  const Jobs borrower = rig.submit(on_gpus("sibling"), 8);
  CHECK(rig.count(borrower) == 6);
  const Jobs gang = rig.submit_gang({.gpus = 2, .queue = "owner"}, 3);
  CHECK(counts(rig, {gang, borrower}) == std::vector{3, 0});
}

TEST_CASE("A sibling's reservation keeps no part of a parent's cap from a guarantee") {
  Rig rig(nodes(2, 64, 8));
  rig.put_queues({{.name = "lab", .amount_caps = gpus(8)},
                  {.name = "owner", .parent = "lab", .guarantees = gpus(6)},
                  {.name = "sibling", .parent = "lab"}});
  rig.submit({.cpus = 40, .gpus = 1, .queue = "other"}, 2);
  REQUIRE_FALSE(rig.runs(rig.submit(on_gpus("sibling", 8))));
  CHECK(rig.runs(rig.submit(on_gpus("owner"))));
}

TEST_CASE("A guarantee is kept under a parent's cap by fraction") {
  Rig rig(nodes(4, 64, 8));
  rig.put_queues({{.name = "lab", .fraction_caps = {{"nvidia.com/gpu", 0.25}}},
                  {.name = "owner", .parent = "lab", .guarantees = gpus(6)},
                  {.name = "sibling", .parent = "lab"}});
  CHECK(rig.count(rig.submit({.gpus = 1, .queue = "sibling"}, 8)) == 2);
}

TEST_CASE("No guarantee is kept on nodes that no job tolerates, unless all are such") {
  std::vector<NodeShape> shapes = nodes(2, 64, 8);
  shapes[1].taints = {{"broken"}};
  Rig rig(shapes);
  rig.put_queue({.name = "owner", .guarantees = gpus(6)});
  CHECK(rig.count(rig.submit({.gpus = 1, .queue = "other"}, 8)) == 2);

  shapes[0].taints = {{"gpu"}};
  Rig idle(shapes);
  idle.put_queue({.name = "owner", .guarantees = gpus(16)});
  CHECK(idle.standing("owner").guarantees.at(0).in_force == 16000);
}

TEST_CASE("A guarantee of a few GPUs does not cover all the CPUs") {
  Rig rig(nodes(2, 64, 8));
  rig.put_queues(
      {{.name = "greedy", .guarantees = gpus(4)}, {.name = "owner", .guarantees = gpus(12)}});
  Wish wish = on_gpus("greedy");
  wish.cpus = 64;
  const Jobs greedy = rig.submit(wish, 2);
  CHECK(rig.runs(rig.submit({.gpus = 1, .queue = "owner"})));
  CHECK(rig.count(greedy) == 1);
}

TEST_CASE("A little guaranteed memory takes no CPUs from a sibling") {
  Rig rig(nodes(2, 16));
  rig.put_queue({.name = "owner", .guarantees = {{"memory", 4 * gibibyte}}});
  const std::vector<Jobs> jobs{rig.submit(evictable("other"), 32),
                               rig.submit(evictable("owner", 16), 2)};
  CHECK(counts(rig, jobs) == std::vector{16, 1});
}

TEST_CASE("No more is kept for a guarantee than its cap lets it have") {
  Rig rig(nodes(2, 64, 8));
  rig.put_queues({{.name = "owner", .amount_caps = gpus(4), .guarantees = gpus(12)},
                  {.name = "other", .allowed_classes = {"armada-default"}}});
  const Jobs other = rig.submit({.gpus = 1, .queue = "other"}, 16);
  CHECK(rig.count(other) == 12);
  CHECK(rig.why(other.back()).pools.at(0).reason.ends_with("guarantee of 12 GPUs"));
}

TEST_CASE("A guaranteed job takes the reservation over") {
  Rig rig(nodes(2, 64, 8));
  rig.put_queue({.name = "owner", .guarantees = gpus(4)});
  rig.submit({.cpus = 40, .gpus = 6, .queue = "other"}, 2);
  rig.submit(on_gpus("other", 8));
  CHECK_THAT(rig.why(rig.submit({.gpus = 4, .queue = "owner"})).summary,
             ContainsSubstring("room is being reserved for it"));
}

TEST_CASE("An urgent job of another queue leaves a guarantee alone") {
  Rig rig(nodes(1, 64, 8));
  rig.put_queue({.name = "owner", .guarantees = gpus(4)});
  const Jobs owner = rig.submit(on_gpus("owner"), 8);
  const Jobs pressing =
      rig.submit({.gpus = 1, .queue = "other", .priority_class = urgent_preemptible}, 8);
  CHECK(counts(rig, {owner, pressing}) == std::vector{4, 4});
}

TEST_CASE("A guaranteed job passes another queue's reservation") {
  Rig rig(nodes(1, 64, 8));
  rig.put_queue({.name = "owner", .guarantees = gpus(4)});
  rig.submit({.gpus = 2, .queue = "other", .deadline = 1h});
  rig.submit(on_gpus("other", 8));
  CHECK(rig.runs(rig.submit({.gpus = 4, .queue = "owner"})));
}

TEST_CASE("A guarantee over all pools is had once, in whichever") {
  Rig rig({node("x", 64, 8), node("y", 64, 8, "b")});
  rig.put_queue({.name = "owner", .priority_factor = 1000, .guarantees = gpus(10)});
  const Jobs borrower = rig.submit(on_gpus("borrower"), 40);
  const Jobs owner = rig.submit(on_gpus("owner"), 40);
  CHECK(counts(rig, {owner, borrower}) == std::vector{10, 6});
}

TEST_CASE("Guarantees shrink in proportion when nodes go, and grow again") {
  Rig rig(nodes(2, 64, 8));
  rig.put_queues({{.name = "x", .guarantees = gpus(12)}, {.name = "y", .guarantees = gpus(4)}});
  rig.engine->cordon({{"c", "n2"}});
  CHECK(rig.standing("x").guarantees.at(0).in_force == 6000);
  const std::vector<Jobs> jobs{rig.submit({.gpus = 1, .queue = "x"}, 16),
                               rig.submit({.gpus = 1, .queue = "y"}, 16)};
  CHECK(counts(rig, jobs) == std::vector{6, 2});
  rig.engine->uncordon({"c", "n2"});
  rig.settle();
  CHECK(counts(rig, jobs) == std::vector{12, 4});
}

TEST_CASE("A guarantee of CPUs brings no GPUs with it") {
  Rig rig(nodes(1, 64, 8));
  rig.put_queue({.name = "owner", .guarantees = cpus(32)});
  const std::vector<Jobs> jobs{rig.submit(on_gpus("other"), 8), rig.submit(on_gpus("owner"), 8)};
  CHECK(counts(rig, jobs) == std::vector{4, 4});
}

}  // namespace
}  // namespace berth::rig
