#include "rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

Wish evictable(std::string queue, int cpus = 1) {
  return {.cpus = cpus, .queue = std::move(queue), .priority_class = preemptible, .requeue = true};
}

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

TEST_CASE("Urgency evicts as few and as young as will do, and tells them why") {
  Rig rig(nodes(3, 4));
  const JobId old = rig.submit(evictable("q", 4));
  rig.wait(1min);
  const JobId young = rig.submit({.cpus = 4, .priority_class = preemptible});
  rig.wait(1min);
  const Jobs many = rig.submit(evictable("q"), 4);
  const JobId job = rig.submit({.cpus = 4, .priority_class = urgent});
  CHECK(rig.runs(job));
  CHECK(rig.runs(old));
  CHECK(rig.count(many) == 4);
  CHECK(rig.state(young) == JobState::preempted);
  CHECK(rig.message(young) == "Preempted for job " + to_text(job) +
                                  " of queue q: it is less urgent, at priority 1000 against 2000.");
  CHECK(rig.jobs.at(young).events.at(2).preempted_for == job);
}

TEST_CASE("Work that cannot be preempted counts at every priority") {
  Rig rig(nodes(1, 8));
  rig.submit({}, 8);
  CHECK(rig.state(rig.submit({.cpus = 4, .priority_class = urgent})) == JobState::queued);
}

TEST_CASE("Nobody is evicted unless the whole placement succeeds") {
  Rig rig(nodes(4, 1));
  const Jobs fixed = rig.submit({}, 2);
  rig.submit(evictable("q"), 2);
  const Jobs gang = rig.submit_gang({.priority_class = urgent}, 4);
  rig.finish(fixed[0]);
  CHECK(rig.preemptions == 0);
  rig.finish(fixed[1]);
  CHECK(rig.count(gang) == 4);
  CHECK(rig.preemptions == 2);
}

TEST_CASE("Nobody is evicted for a job that has room in another pool") {
  Rig rig({node("x", 1), node("y", 1, 0, "b")});
  rig.submit(evictable("q"));
  CHECK(rig.node_of(rig.submit({.priority_class = urgent})) == "y");
  CHECK(rig.preemptions == 0);
}

TEST_CASE("A job keeps its claim while its victim stops, and others share what is left of that") {
  Rig rig(nodes(2, 4));
  rig.stops_at_once = false;
  const Jobs victims = rig.submit(evictable("q", 4), 2);
  const Jobs jobs = rig.submit({.priority_class = urgent}, 4);
  rig.submit({});
  CHECK(rig.preemptions == 1);
  CHECK(rig.why(jobs[0]).pools.at(0).code == "claim");
  rig.let_stops_finish();
  CHECK(rig.count(jobs) == 4);
  CHECK(rig.events(victims[1]).back() == EventKind::failed);
  CHECK(rig.jobs.at(victims[1]).events.back().retryable);
  CHECK(rig.state(victims[1]) == JobState::queued);
}

TEST_CASE("A restart while a victim stops evicts nobody else, unless it never stops") {
  Rig rig(nodes(2, 1));
  rig.stops_at_once = false;
  rig.submit(evictable("q"), 2);
  const JobId job = rig.submit({.priority_class = urgent});
  rig.restart();
  const bool is_stuck = GENERATE(false, true);
  rig.wait(is_stuck ? 5min : 4min);
  rig.let_stops_finish();
  CHECK(rig.runs(job));
  CHECK(rig.preemptions == (is_stuck ? 2 : 1));
}

TEST_CASE("A victim that never stops is given up on") {
  Rig rig(nodes(2, 1));
  rig.stops_at_once = false;
  const JobId other = rig.submit({});
  rig.submit({.priority_class = preemptible});
  const JobId job = rig.submit({.priority_class = urgent});
  rig.finish(other);
  rig.wait(10min);
  CHECK(rig.runs(job));
}

TEST_CASE("A gang and a more urgent job that arrive together start nothing in vain") {
  Rig rig(nodes(2, 1));
  const Wish member{.priority_class = preemptible,
                    .gang = std::make_shared<const GangSpec>(GangSpec{"g", 2})};
  const Jobs jobs = rig.submit_all({{"q", member.traits()},
                                    {"q", member.traits()},
                                    {"q", Wish{.priority_class = urgent}.traits()}});
  CHECK(rig.runs(jobs[2]));
  CHECK(rig.events(jobs[0]).empty());
  CHECK(rig.events(jobs[1]).empty());
}

TEST_CASE("Fair share takes back what a queue holds beyond its protected share") {
  const auto [protection, kept] = GENERATE(std::pair(1.0, 4), std::pair(1.5, 6), std::pair(2.0, 8));
  Rig rig(nodes(1, 8), {.protected_fraction_of_fair_share = protection});
  const Jobs first = rig.submit(evictable("first"), 10);
  const Jobs second = rig.submit(evictable("second"), 10);
  CHECK(rig.count(first) == kept);
  CHECK(rig.count(second) == 8 - kept);
  CHECK(rig.preemptions == 8 - kept);
  CHECK(rig.runs(first[0]));
}

TEST_CASE("Extreme weights do not make queues take turns") {
  const double factor = GENERATE(1.0, 1e300);
  Rig rig(nodes(1, 7));
  for (const char* name : {"a", "b"}) rig.put_queue({.name = name, .priority_factor = factor});
  rig.submit(evictable("a"), 8);
  CHECK(rig.count(rig.submit(evictable("b"), 8)) == 3);
  rig.restart();
  CHECK(rig.preemptions == 3);
}

TEST_CASE("On request, only a running preemptible job is preempted, with its gang") {
  Rig rig(nodes(1, 3));
  const Jobs gang = rig.submit_gang({.priority_class = preemptible}, 2);
  const Jobs others = rig.submit({}, 2);
  rig.engine->preempt({.ids = {gang[1], others[0]}}, {"ada", "maintenance"}, rig.now);
  rig.settle();
  CHECK(rig.count(gang, JobState::preempted) == 2);
  CHECK(rig.message(gang[0]) == "Preempted on request by ada: maintenance");
  CHECK(rig.count(others) == 2);
}

TEST_CASE("Guests use tainted nodes, never displace each other, and yield to jobs at home") {
  SchedulingConfig config{.pools = {{.name = "a", .away_pools = {"gpu"}}, {.name = "gpu"}},
                          .well_known_node_types = {{"gpu", {{"gpu", "true"}}}}};
  config.priority_classes[preemptible].away_node_types = {{500, "gpu"}};
  NodeShape tainted = node("g", 4, 1, "gpu");
  tainted.taints = {{"gpu", "true"}};
  Rig rig({node("n", 1), tainted}, config);
  const Jobs guests = rig.submit(evictable("q"), 8);
  CHECK(rig.node_of(guests[0]) == "n");
  CHECK(rig.count(guests) == 5);
  CHECK(rig.leases.back().extra_tolerations.at(0).key == "gpu");
  CHECK(rig.run_of(guests[4]).placement->pool == "a");
  rig.restart();
  CHECK(rig.preemptions == 0);

  const auto tolerate = [](SchedulingKey& key) { key.tolerations = {{.any_value = true}}; };
  CHECK(rig.runs(rig.submit({.cpus = 2, .gpus = 1, .queue = "home", .refine = tolerate})));
  CHECK(rig.count(guests) == 3);
}

TEST_CASE("A stream of small jobs does not starve a large one") {
  const bool reservations = GENERATE(true, false);
  const Duration deadline = GENERATE(0s, 3600s);
  Rig rig(nodes(1, 8), {.reservations = reservations});
  Jobs small = rig.submit({.deadline = deadline}, 8);
  const JobId large = rig.submit({.cpus = 8});
  for (std::size_t ended = 0; ended < 8; ++ended) {
    rig.wait(1min);
    small.push_back(rig.submit({.deadline = deadline}));
    rig.finish(small[ended]);
  }
  CHECK(rig.runs(large) == reservations);
}

TEST_CASE("Others pass a reservation if they end in time, use spare room, or can be evicted") {
  Rig rig(nodes(1, 10));
  const JobId holder = rig.submit({.cpus = 4, .deadline = 1h});
  const JobId large = rig.submit({.cpus = 9});
  CHECK(rig.why(large).estimated_start == rig.now + 1h);
  CHECK(rig.why(large).summary ==
        "Waiting for pool a: needs 9 CPUs; the most free on one node is 6. It is first in line, "
        "and room is "
        "being reserved for it. It should start by 2030-01-01T01:00:00.000Z (in 1h), going by the "
        "time "
        "limits of running jobs.");

  const JobId too_long = rig.submit({.cpus = 2, .deadline = 61min});
  CHECK_THAT(rig.why(too_long).summary,
             ContainsSubstring("a time limit of 1h or less could pass, and this one has 1h1m"));
  const JobId in_time = rig.submit({.cpus = 2, .deadline = 1h});
  const JobId spare = rig.submit({.priority_class = preemptible});
  const JobId passer = rig.submit({.cpus = 3, .priority_class = preemptible});
  CHECK(rig.count({in_time, spare, passer}) == 3);

  rig.finish(holder);
  CHECK(rig.runs(passer));
  rig.finish(in_time);
  CHECK(rig.count({large, spare}) == 2);
  CHECK(rig.state(passer) == JobState::queued);
}

TEST_CASE("maxReservedFraction bounds the idle room, and the job keeps its reservation") {
  Rig rig(nodes(1, 8), {.max_reserved_fraction = 0.25});
  rig.submit({.deadline = 1h});
  const JobId large = rig.submit({.cpus = 8});
  CHECK(rig.count(rig.submit({}, 7)) == 5);
  CHECK_THAT(rig.why(large).summary, ContainsSubstring("room is being reserved for it"));
  CHECK(!rig.why(large).estimated_start);
}

TEST_CASE("Jobs further back get an estimate where time limits give one, and are told where not") {
  Rig rig(nodes(1, 8, 8));
  rig.submit({.gpus = 5, .deadline = 1h});
  const Jobs waiting = rig.submit({.gpus = 8, .deadline = 2h}, 2);
  rig.submit({.gpus = 8});
  const JobId last = rig.submit({.gpus = 8});
  CHECK_THAT(rig.why(waiting[0]).summary,
             ContainsSubstring("needs 8 GPUs; the most free on one node is 3"));
  CHECK(rig.why(waiting[1]).estimated_start == rig.now + 3h);
  CHECK_THAT(rig.why(last).summary,
             ContainsSubstring("no start estimate: jobs in its way have no time limit"));
}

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

}  // namespace
}  // namespace berth::rig
