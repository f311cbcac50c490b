#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

using Names = std::vector<std::string>;

PoolAssignment pools_of(Rig& rig, const Wish& wish) {
  return rig.engine->assign_pools(wish.queue, std::array{wish.traits()}, rig.now).front();
}

TEST_CASE("A job that no node could take is rejected, with a reason for each pool") {
  Rig rig({node("small", 4), node("large", 16, 8, "b")});
  const JobId job = rig.submit({.cpus = 8, .gpus = 9});
  CHECK(rig.state(job) == JobState::rejected);
  CHECK(
      rig.message(job) ==
      "No pool could ever take the job. Pool a: needs 9 GPUs; the most on a node that suits it is "
      "0. Pool b: needs 9 GPUs; the most on a node that suits it is 8.");

  const Wish typo{.refine = [](SchedulingKey& key) { key.request.set("nvidia.com/gup", 1000); }};
  CHECK_THAT(rig.message(rig.submit(typo)), ContainsSubstring("did you mean nvidia.com/gpu?"));
}

TEST_CASE("Not now is not never") {
  SECTION("with no executor yet, whichever reports first") {
    Rig rig;
    const JobId job = rig.submit({.gpus = 1});
    rig.put_cluster({.name = "cpus", .nodes = {node("n", 4)}});
    CHECK_THAT(rig.why(job).summary, ContainsSubstring("needs 1 GPU"));
    rig.put_cluster({.name = "gpus", .nodes = {node("n", 4, 1)}});
    CHECK(rig.runs(job));
  }
  SECTION("with a configured pool that has yet to report") {
    Rig rig({node("n", 4)}, {.pools = {{.name = "a"}, {.name = "b"}}});
    CHECK(rig.state(rig.submit({.gpus = 1})) == JobState::queued);
  }
  SECTION("with a silent executor") {
    Rig rig({node("n", 4)});
    rig.silent = {"c"};
    rig.wait(11min);
    const JobId job = rig.submit({});
    CHECK_THAT(rig.why(job).summary, ContainsSubstring("silent for over 10m"));
    rig.silent = {};
    rig.wait(1s);
    CHECK(rig.runs(job));
  }
  SECTION("for a job that once had a pool, across a restart too") {
    Rig rig({node("n", 4)});
    rig.submit({.cpus = 4});
    const JobId job = rig.submit({.cpus = 4});
    rig.put_cluster({.name = "c", .nodes = {node("other", 2)}});
    rig.restart();
    CHECK(rig.state(job) == JobState::queued);
  }
  SECTION("on an autoscaled site") {
    Rig rig({node("n", 4)}, {.reject_unschedulable_jobs = false});
    CHECK(rig.state(rig.submit({.cpus = 64})) == JobState::queued);
  }
}

TEST_CASE("A job that a cap or a floating resource could never admit is rejected") {
  Rig rig(nodes(5, 20), {.floating_resources = {{"licence", {{"a", 4000}}}}});
  rig.put_queue({.name = "q", .fraction_caps = {{"cpu", 0.1}}});
  CHECK_THAT(rig.message(rig.submit({.cpus = 16})),
             ContainsSubstring("Pool a: needs 16 CPUs; queue q is capped at 10 CPUs in this pool"));
  CHECK(rig.runs(rig.submit({.cpus = 16, .queue = "other"})));

  const Wish licensed{.refine = [](SchedulingKey& key) { key.request.set("licence", 5000); }};
  CHECK_THAT(rig.message(rig.submit(licensed)),
             ContainsSubstring("needs 5 of licence; the pool has 4"));
}

TEST_CASE("A running job is in its run's pool, and a queued one in all that fit") {
  Rig rig({node("x", 4, 0, "b"), node("y", 4, 0, "a")});
  const Jobs jobs = rig.submit({.cpus = 4}, 3);
  CHECK(rig.engine->assign_pools(jobs[1], rig.now)->pools == Names{"b"});
  CHECK(rig.engine->assign_pools(jobs[2], rig.now)->pools == Names{"a", "b"});
}

TEST_CASE("A refresh that changes no verdict keeps the cache") {
  Rig rig(nodes(2, 4));
  CHECK(pools_of(rig, {}).pools == Names{"a"});
  rig.put_cluster({.name = "c", .nodes = nodes(2, 4)}, {{"n1", {.unschedulable = true}}});
  CHECK(pools_of(rig, {}).pools == Names{"a"});
  CHECK(rig.engine->assigner_counters().cache_hits == 1);
  CHECK(rig.engine->assigner_counters().cache_misses == 1);
}

TEST_CASE("Jobs can name one node among many, or all but one") {
  std::vector<NodeShape> many = nodes(200, 1);
  for (NodeShape& each : many) each.labels = {{"host", each.name}};
  Rig rig(many);
  const Wish named{.refine = [](SchedulingKey& key) { key.node_selector = {{"host", "n77"}}; }};
  const Jobs pinned = rig.submit(named, 2);
  CHECK(rig.node_of(pinned[0]) == "n77");
  CHECK(rig.state(pinned[1]) == JobState::queued);
  const Wish others{.refine = [](SchedulingKey& key) {
    key.affinity = {{.on_labels = {{"host", Operator::not_in, {"n1"}}}}};
  }};
  CHECK(rig.count(rig.submit(others, 200)) == 198);
}

TEST_CASE("Best fit keeps large nodes and GPUs free") {
  Rig rig({node("gpu", 2, 1), node("large", 16), node("small", 4)});
  CHECK(rig.node_of(rig.submit({.cpus = 2})) == "small");
  CHECK(rig.node_of(rig.submit({.cpus = 2})) == "small");
  CHECK(rig.node_of(rig.submit({.cpus = 2})) == "large");
}

TEST_CASE("Foreign pods and pod slots take room") {
  Rig rig;
  NodeShape shape = node("n", 8);
  shape.allocatable.set("pods", 3000);
  rig.put_cluster({.name = "c", .nodes = {shape}},
                  {{"n", {.foreign_use = {{"cpu", 3000}, {"pods", 1000}}}}});
  const JobId large = rig.submit({.cpus = 6});
  CHECK_THAT(rig.why(large).summary, ContainsSubstring("pods that are not Berth's"));
  CHECK(rig.count(rig.submit({}, 3)) == 2);
}

TEST_CASE("A huge gang that fits nowhere does not hold up another queue") {
  Rig rig(nodes(100, 4));
  std::vector<std::pair<std::string, JobTraits>> queued;
  for (int cpus = 5; cpus < 60'005; ++cpus)
    queued.emplace_back("costly", Wish{.cpus = cpus}.traits());
  const auto gang = std::make_shared<const GangSpec>(GangSpec{"huge", 5000});
  queued.insert(queued.end(), 5000, {"costly", Wish{.gang = gang}.traits()});
  queued.insert(queued.end(), 30'000, {"costly", Wish{.cpus = 7}.traits()});
  queued.emplace_back("small", Wish().traits());
  std::size_t verdicts_by_first_lease = 0;
  rig.observer = [&](const Changes& changes) {
    if (changes.leases.empty()) return;
    verdicts_by_first_lease =
        std::ranges::count(changes.events, EventKind::failed, &JobEvent::kind);
  };
  const Jobs jobs = rig.submit_all(queued);
  CHECK(rig.runs(jobs.back()));
  CHECK(verdicts_by_first_lease < 60'000);
  CHECK(rig.count(jobs, JobState::rejected) == 95'000);
  CHECK_THAT(rig.message(jobs[60'000]),
             ContainsSubstring("needs 5000 members at once in one cluster; at most 400 fit"));
}

}  // namespace
}  // namespace berth::rig
