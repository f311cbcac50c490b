#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

TEST_CASE("Queues share by weight, and what one leaves goes to the others") {
  Rig rig;
  rig.put_queue({.name = "light", .priority_factor = 2});
  const Jobs light = rig.submit({.queue = "light"}, 20);
  const Jobs heavy = rig.submit({.queue = "heavy"}, 20);
  const Jobs modest = rig.submit({.queue = "modest"}, 3);
  rig.put_cluster({.name = "c", .nodes = nodes(3, 5)});
  CHECK(std::vector{rig.count(light), rig.count(heavy), rig.count(modest)} == std::vector{4, 8, 3});
  const QueueShare share = rig.engine->queues(rig.now).at(0).pools.at(0);
  CHECK(share.fair_share == Approx(0.4));
  CHECK(share.entitlement == Approx(8.0 / 15));
}

TEST_CASE("Half of the memory is a share of a half at any size of pool") {
  std::vector<NodeShape> vast = nodes(5000, 1000);
  for (NodeShape& each : vast) each.allocatable.set("memory", 2048 * gibibyte);
  Rig rig(vast);
  rig.starts_runs = false;
  rig.submit({.refine = [](SchedulingKey& key) { key.request.set("memory", 2048 * gibibyte); }},
             2500);
  CHECK(rig.engine->queues(rig.now).at(0).pools.at(0).actual_share == Approx(0.5));
}

TEST_CASE("A queue's line goes by class, then priority, then age") {
  Rig rig(nodes(1, 1), {.reservations = GENERATE(false, true)});
  JobId running = rig.submit({});
  const JobId old = rig.submit({.priority = 5});
  const JobId young = rig.submit({.priority = 5});
  const JobId favoured = rig.submit({.priority = 1});
  const JobId pressing = rig.submit({.priority_class = urgent, .priority = 9});
  const JobId promoted = rig.submit({.priority = 7});
  rig.engine->reprioritize({.ids = {promoted}}, 2, {}, rig.now);
  CHECK_THAT(rig.why(old).summary, ContainsSubstring("behind 3 jobs in queue q"));
  for (const JobId next : {pressing, favoured, promoted, old, young}) {
    rig.finish(std::exchange(running, next));
    CHECK(rig.runs(next));
  }
}

TEST_CASE("A cap holds back its own queue and no other") {
  Rig rig({node("x", 8), node("y", 8, 0, "b")});
  rig.put_queue({.name = "q", .amount_caps = {{"cpu", 4000}}});
  const Jobs capped = rig.submit({.cpus = 3}, 2);
  CHECK(rig.count(capped) == 1);
  CHECK_THAT(rig.why(capped[1]).summary,
             ContainsSubstring(
                 "needs 3 CPUs; queue q is capped at 4 CPUs over all pools, with 3 CPUs in use"));
  CHECK(rig.count(rig.submit({.cpus = 3, .queue = "other"}, 2)) == 2);
  rig.finish(capped[0]);
  CHECK(rig.runs(capped[1]));
}

TEST_CASE("Two classes of one priority keep their own caps") {
  SchedulingConfig config;
  config.priority_classes["armada-default"].caps_per_queue = {{{"cpu", 0.5}},
                                                              {{"a", {{"cpu", 0.25}}}}};
  Rig rig(nodes(1, 8), config);
  CHECK(rig.count(rig.submit({}, 4)) == 2);
  CHECK(rig.count(rig.submit({.priority_class = "armada-resilient"}, 4)) == 4);
}

TEST_CASE("Floating resources are shared out within their pool") {
  Rig rig(nodes(1, 8), {.floating_resources = {{"licence", {{"a", 2000}}}}});
  const Jobs jobs =
      rig.submit({.refine = [](SchedulingKey& key) { key.request.set("licence", 1000); }}, 3);
  CHECK(rig.count(jobs) == 2);
  rig.finish(jobs[0]);
  CHECK(rig.runs(jobs[2]));
}

TEST_CASE("A rate limit paces starts and never kills a job") {
  Rig rig(nodes(1, 20), {.rate_limit = {.jobs_per_second = 1, .burst = 5}});
  const Jobs jobs = rig.submit(evictable("q"), 10);
  CHECK(rig.count(jobs) == 5);
  rig.wait(2s);
  CHECK(rig.count(jobs) == 7);
  rig.submit(evictable("other"), 10);
  rig.wait(1min);
  CHECK(rig.count(jobs) == 10);
  CHECK(rig.preemptions == 0);
}

TEST_CASE("A round hands out only its fraction of the pool") {
  Rig rig(nodes(1, 8), {.max_fraction_per_round = {{{"cpu", 0.25}}}});
  std::size_t most = 0;
  rig.observer = [&](const Changes& changes) { most = std::max(most, changes.leases.size()); };
  CHECK(rig.count(rig.submit({}, 8)) == 8);
  CHECK(most == 2);
}

TEST_CASE("A short run goes on counting against its queue") {
  Rig rig(nodes(1, 1),
          {.pools = {{.name = "a", .short_job_penalty_cutoff = 1min}}, .reservations = false});
  const Jobs brief = rig.submit({}, 2);
  const JobId other = rig.submit({.queue = "other"});
  rig.finish(brief[0]);
  CHECK(rig.runs(other));
}

TEST_CASE("A claim that is withdrawn gives its rate token back") {
  Rig rig(nodes(2, 1), {.rate_limit = {.jobs_per_second = 0.001, .burst = 2}});
  rig.stops_at_once = false;
  const auto pin = [](SchedulingKey& key) {
    key.affinity = {{.on_name = {{"metadata.name", Operator::in, {"n1"}}}}};
  };
  rig.submit({.priority_class = preemptible, .refine = pin});
  const JobId claimant = rig.submit({.priority_class = urgent, .refine = pin});
  const JobId next = rig.submit({});
  REQUIRE(rig.why(next).pools.at(0).code == "rate_limit");
  rig.cancel(claimant);
  CHECK(rig.runs(next));
}

TEST_CASE("A claim counts against the room that an executor states, until it is withdrawn") {
  Rig rig({node("n1", 4), node("n2", 3)});
  rig.stops_at_once = false;
  rig.submit({.cpus = 4, .priority_class = preemptible});
  rig.room = ResourceList{{"cpu", 5000}, {"memory", 100 * gibibyte}};
  rig.list_runs("c");
  const JobId claimant = rig.submit({.cpus = 4, .priority_class = urgent});
  const JobId next = rig.submit({.cpus = 3});
  if (GENERATE(false, true)) rig.wait(1s);
  REQUIRE(rig.why(claimant).pools.at(0).code == "claim");
  REQUIRE(rig.state(next) == JobState::queued);
  rig.cancel(claimant);
  CHECK(rig.runs(next));
}

}  // namespace
}  // namespace berth::rig
