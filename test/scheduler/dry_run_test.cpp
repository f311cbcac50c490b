#include <algorithm>

#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

TEST_CASE("A dry run says who would start and who would be evicted, and changes nothing") {
  Rig rig(nodes(1, 4));
  rig.submit({.cpus = 2});
  const JobId victim = rig.submit(evictable("q"));
  std::vector jobs(3, Wish{.priority_class = urgent}.traits());
  jobs.push_back(Wish{.cpus = 5}.traits());
  for (int repeat = 0; repeat < 2; ++repeat) {
    const std::vector<DryRunOutcome> outcomes = rig.engine->dry_run("q", jobs, rig.now);
    CHECK(outcomes[0].placement->address.node == "n1");
    CHECK(outcomes[0].would_preempt.empty());
    CHECK(outcomes[1].would_preempt == Jobs{victim});
    CHECK(outcomes[2].reason == "Pool a: needs 1 CPU; the most free on one node is 0.");
    CHECK(outcomes[3].assignment.never);
    rig.settle();
  }
  CHECK(rig.runs(victim));
  CHECK(rig.runs(rig.submit({})));
}

TEST_CASE("A dry run makes the reservation that the submission would") {
  Rig rig(nodes(1, 10));
  rig.submit({.cpus = 4});
  const std::vector jobs{Wish{.cpus = 9}.traits(), Wish{.cpus = 2}.traits(), Wish().traits()};
  const std::vector<DryRunOutcome> outcomes = rig.engine->dry_run("q", jobs, rig.now);
  CHECK(!outcomes[0].placement);
  CHECK(outcomes[1].reason ==
        "Pool a: the room that it could use is reserved for another job of this request.");
  CHECK(outcomes[2].placement);
  CHECK(rig.runs(rig.submit({.cpus = 6})));
}

TEST_CASE("A dry run spends no rate tokens, and stops where they would") {
  Rig rig(nodes(1, 8), {.rate_limit = {.jobs_per_second = 0.001, .burst = 3}});
  rig.put_queue({.name = "q"});
  const auto outcomes = rig.engine->dry_run("q", std::vector(4, Wish().traits()), rig.now);
  CHECK(outcomes[2].placement);
  CHECK_THAT(outcomes[3].reason, ContainsSubstring("a limit on the scheduling rate"));
  CHECK(rig.count(rig.submit({}, 4)) == 3);
}

TEST_CASE("A dry run may give the last member of a gang, which then still lacks it") {
  Rig rig(nodes(1, 8));
  const Wish member{.gang = std::make_shared<const GangSpec>(GangSpec{"g", 3})};
  const JobId first = rig.submit(member);
  CHECK(rig.engine->dry_run("q", std::vector(1, member.traits()), rig.now)[0].reason ==
        "This gives 1 of 3 members of gang g.");
  CHECK(rig.engine->dry_run("q", std::vector(2, member.traits()), rig.now)[1].placement);
  CHECK_THAT(rig.why(first).summary, ContainsSubstring("has 1 of 3 members"));
  CHECK(rig.count(rig.submit(member, 2)) == 2);
}

TEST_CASE("The queues of one dry run share the room, also across its parts") {
  const int cpus = GENERATE(4, 6000);
  Rig rig(nodes(cpus / 2, 2));
  rig.put_queue({.name = "first"});
  rig.put_queue({.name = "second"});
  std::vector<std::size_t> queue_of(cpus, 0);
  queue_of.insert(queue_of.end(), cpus, 1);
  queue_of.push_back(2);
  DryRun dry_run({"first", "second", "gone"}, queue_of,
                 std::vector(queue_of.size(), Wish().traits()));
  while (!rig.engine->advance(dry_run, rig.now)) {
  }
  std::vector<int> starts(3);
  for (std::size_t job = 0; job < queue_of.size(); ++job) {
    starts[queue_of[job]] += dry_run.outcomes[job].placement ? 1 : 0;
  }
  CHECK(starts == std::vector{cpus / 2, cpus / 2, 0});
  CHECK(dry_run.outcomes.back().reason == "Queue gone does not exist.");
}

TEST_CASE("Gangs of one name in two queues of a dry run are two gangs") {
  Rig rig(nodes(1, 8));
  rig.put_queue({.name = "first"});
  rig.put_queue({.name = "second"});
  const Wish member{.gang = std::make_shared<const GangSpec>(GangSpec{"g", 2})};
  DryRun dry_run({"first", "second"}, {0, 1, 0}, std::vector(3, member.traits()));
  REQUIRE(rig.engine->advance(dry_run, rig.now));
  CHECK(dry_run.outcomes[2].placement);
  CHECK(dry_run.outcomes[1].reason == "This gives 1 of 2 members of gang g.");
}

TEST_CASE("A large dry run goes in parts, between which other jobs start") {
  Rig rig(nodes(100, 100));
  rig.submit({.cpus = 10, .queue = "old", .priority_class = preemptible}, 1000);
  rig.put_cluster({.name = "d", .nodes = {node("n", 1, 0, "b")}});
  rig.put_queue({.name = "q"});
  const Wish wish{.priority_class = urgent,
                  .refine = [](SchedulingKey& key) { key.pools = {"a"}; }};
  DryRun dry_run("q", std::vector(12'000, wish.traits()));
  REQUIRE(!rig.engine->advance(dry_run, rig.now));
  CHECK(rig.runs(rig.submit({.queue = "other"})));
  if (GENERATE(false, true)) rig.restart();
  while (!rig.engine->advance(dry_run, rig.now)) {
  }
  std::set<JobId> victims;
  std::size_t evictions = 0;
  for (const DryRunOutcome& outcome : dry_run.outcomes) {
    victims.insert(outcome.would_preempt.begin(), outcome.would_preempt.end());
    evictions += outcome.would_preempt.size();
  }
  const auto starts = [](const DryRunOutcome& outcome) { return outcome.placement.has_value(); };
  CHECK(std::ranges::count_if(dry_run.outcomes, starts) == 10'000);
  CHECK(std::ranges::is_partitioned(dry_run.outcomes, starts));
  CHECK(victims.size() == 1000);
  CHECK(evictions == 1000);
  CHECK(rig.preemptions == 0);
}

}  // namespace
}  // namespace berth::rig
