#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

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

TEST_CASE("A victim costs all the runs that it takes with it") {
  const std::uint32_t members = GENERATE(1, 2);
  const Wish pressing{.cpus = 8, .priority_class = urgent};
  const auto submit_pressing = [&](Rig& rig) {
    return members == 1 ? Jobs{rig.submit(pressing)} : rig.submit_gang(pressing, members);
  };
  SECTION("old single jobs go before a young gang") {
    Rig rig(nodes(18, 8));
    rig.submit(evictable("q", 8), 2);
    rig.wait(1min);
    const Jobs gang = rig.submit_gang(evictable("q", 8), 16);
    CHECK(rig.count(submit_pressing(rig)) == static_cast<int>(members));
    CHECK(rig.count(gang) == 16);
    CHECK(rig.preemptions == static_cast<int>(members));
  }
  SECTION("a small old gang goes before many young jobs") {
    Rig rig(nodes(6, 8));
    rig.submit_gang(evictable("q", 8), 2);
    rig.wait(1min);
    const Jobs small = rig.submit(evictable("q"), 32);
    CHECK(rig.count(submit_pressing(rig)) == static_cast<int>(members));
    CHECK(rig.count(small) == 32);
  }
  SECTION("two jobs go before the gang that shares their node") {
    Rig rig(nodes(8, 16));
    for (int number = 1; number <= 8; ++number) {
      Wish wish = evictable("q", 4);
      wish.refine = [number](SchedulingKey& key) {
        key.affinity = {
            {.on_name = {{"metadata.name", Operator::in, {fmt::format("n{}", number)}}}}};
      };
      rig.submit(wish, 2);
    }
    rig.wait(1min);
    const Jobs young = rig.submit_gang(evictable("q", 8), 8);
    CHECK(rig.count(submit_pressing(rig)) == static_cast<int>(members));
    CHECK(rig.count(young) == 8);
  }
}

// The first takes the youngest run's room, and the second frees so much that it was needless.
Jobs submit_two_urgent_jobs(Rig& rig) {
  const JobTraits job = Wish{.cpus = 2, .priority_class = urgent, .deadline = 30min}.traits();
  return rig.submit_all({{"other", job}, {"other", job}});
}

TEST_CASE("A backfilled run that is spared must still yield to the reserved job") {
  Rig rig(nodes(1, 10));
  const JobId holder = rig.submit({.cpus = 2, .deadline = 1h});
  const JobId large = rig.submit({.cpus = 6, .priority_class = preemptible, .deadline = 1h});
  const JobId reserved = rig.submit({.cpus = 10});
  const JobId backfilled = rig.submit({.cpus = 2, .priority_class = preemptible});
  const Jobs pressing = submit_two_urgent_jobs(rig);
  REQUIRE(rig.state(large) == JobState::preempted);
  REQUIRE(rig.events(backfilled).size() == 2);
  for (const JobId job : {holder, pressing[0], pressing[1]}) rig.finish(job);
  CHECK(rig.runs(reserved));
}

TEST_CASE("What a victim holds of its queue's caps stays its own while it may be spared") {
  Rig rig({node("large", 8, 1), node("small", 1, 1)});
  rig.put_queue({.name = "q", .amount_caps = {{"cpu", 2000}, {"nvidia.com/gpu", 1000}}});
  rig.submit({.cpus = 6, .queue = "other", .priority_class = preemptible});
  const JobId spared = rig.submit({.cpus = 2, .gpus = 1, .priority_class = preemptible});
  const JobId capped = rig.submit({.gpus = 1});
  CHECK(rig.count(submit_two_urgent_jobs(rig)) == 2);
  CHECK(rig.events(spared).size() == 2);
  CHECK(rig.why(capped).pools.at(0).code == "cap");
}

TEST_CASE("A queue's less urgent run does not cost it a more urgent one") {
  const auto in_zone = [](NodeShape shape, int gibibytes, const char* zone) {
    shape.allocatable.set("memory", gibibytes * gibibyte);
    shape.labels = {{"zone", zone}};
    return shape;
  };
  Rig rig({in_zone(node("n0", 4, 4), 32, "y"), in_zone(node("n1", 4), 64, "y"),
           in_zone(node("n2", 8), 16, "x")});
  rig.put_queue({.name = "q3", .priority_factor = 2});
  const auto wish = [](const char* queue, int cpus, int gpus, int gibibytes, bool needs_zone) {
    return Wish{cpus, gpus, queue, urgent_preemptible, {}, 0, true, false, [=](SchedulingKey& key) {
                  key.request.set("memory", gibibytes * gibibyte);
                  if (needs_zone) key.node_selector = {{"zone", "y"}};
                }};
  };
  const JobId within_share = rig.submit(wish("q1", 3, 0, 1, true));
  rig.submit({.gpus = 2, .queue = "q1", .priority_class = preemptible, .requeue = true});
  rig.submit(wish("q3", 4, 1, 8, true));
  rig.submit(wish("q0", 3, 1, 8, true));
  rig.submit_gang(wish("q0", 2, 0, 8, false), 4);
  CHECK(rig.events(within_share).size() == 2);
  CHECK(rig.preemptions == 1);
}

}  // namespace
}  // namespace berth::rig
