#include "scheduler/support/dice.h"
#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

// Half of them are in rack r0.
std::vector<NodeShape> two_racks(int count) {
  std::vector<NodeShape> shapes = nodes(count, 8);
  for (int index = 0; index < count; ++index)
    shapes[index].labels["rack"] = fmt::format("r{}", index % 2);
  return shapes;
}

void book_rack(Rig& rig, Duration from, Duration until, const std::string& rack = "r0") {
  rig.engine->put_window({.name = rack,
                          .selector = {{"rack", Operator::in, {rack}}},
                          .from = rig.now + from,
                          .until = rig.now + until,
                          .reason = "new fans"},
                         rig.now);
  rig.settle();
}

TEST_CASE("The jobs in a window's way are requeued with their gangs, and no others") {
  Rig rig(two_racks(2));
  const Jobs gang = rig.submit_gang({.cpus = 5, .deadline = 9h}, 2);
  const auto on_booked_rack = [](SchedulingKey& key) { key.node_selector = {{"rack", "r0"}}; };
  const JobId in_time = rig.submit({.deadline = 2h, .refine = on_booked_rack});
  const JobId endless = rig.submit({.refine = on_booked_rack, .owner = "ann"});
  const JobId elsewhere = rig.submit({.cpus = 3});
  book_rack(rig, 2h, 5h);

  const std::vector<JobInTheWay> found = rig.engine->jobs_in_the_way("r0");
  JobSelector selector;
  for (const JobInTheWay& job : found) {
    selector.ids.push_back(job.id);
    CHECK(job.is_for_gang == (job.address.node == "n2"));
  }
  REQUIRE(selector.ids == Jobs{gang[0], gang[1], endless});
  CHECK(found[0].ends == rig.now + 9h);
  CHECK(found[2].ends == Time::max());
  CHECK(found[2].owner == "ann");

  // One at a time, so that the gang's second member is reached after it has been stopped.
  rig.engine->limit_changes(1);
  rig.engine->requeue_jobs(selector, {.reason = "For the fans."}, rig.now);
  rig.settle();
  CHECK(rig.count(selector.ids, JobState::queued) == 3);
  CHECK(rig.jobs.at(endless).progress.failed_attempts == 0);
  CHECK(rig.count({in_time, elsewhere}) == 2);
  CHECK(rig.engine->jobs_in_the_way("r0").empty());
}

TEST_CASE("Before a window only jobs that end in time start on its nodes, and in it none") {
  Rig rig(two_racks(2));
  book_rack(rig, 2h, 5h);
  CHECK(rig.node_of(rig.submit({.cpus = 8, .deadline = 9h})) == "n2");
  const JobId too_long = rig.submit({.cpus = 4, .deadline = 3h});
  const PoolWait wait = rig.why(too_long).pools.at(0);
  CHECK(wait.code == "maintenance");
  CHECK(wait.reason.find("r0 (new fans), which ends at 2030-01-01T05:00:00") != std::string::npos);
  CHECK(wait.reason.ends_with(
      "a job with a time limit of 2h or less could pass, and this one has 3h"));
  const JobId in_time = rig.submit({.cpus = 4, .deadline = 2h});
  REQUIRE(rig.runs(in_time));
  CHECK(rig.engine->windows(rig.now).at(0).runs_in_the_way == 0);
  SECTION("until it is over") {
    rig.wait(2h);
    rig.finish(in_time);
    CHECK(!rig.runs(rig.submit({.deadline = 1s})));
    rig.wait(3h);
    CHECK(rig.runs(too_long));
    CHECK(rig.engine->windows(rig.now).empty());
  }
  SECTION("or withdrawn") {
    rig.engine->remove_window("r0", rig.now);
    rig.settle();
    CHECK(rig.runs(too_long));
  }
  SECTION("or moved") {
    book_rack(rig, 1h, 2h);
    CHECK(rig.engine->windows(rig.now).at(0).jobs_in_the_way == Jobs{in_time});
    book_rack(rig, 3h, 5h);
    CHECK(rig.runs(too_long));
  }
}

TEST_CASE("A gang that cannot end before a window evicts nobody, and has its room after it") {
  SchedulingConfig config;
  config.learned_times = LearnedTimes::never;
  Rig rig(two_racks(2), config);
  book_rack(rig, 2h, 5h);
  const JobId early = rig.submit({.cpus = 4, .priority_class = preemptible, .deadline = 1h});
  const Jobs gang = rig.submit_gang({.cpus = 8, .priority_class = urgent, .deadline = 3h}, 2);
  CHECK(rig.why(gang[0]).pools.at(0).code == "maintenance");
  CHECK(rig.why(gang[0]).estimated_start == rig.now + 5h);
  CHECK(rig.preemptions == 0);
  rig.finish(early);
  const JobId too_long = rig.submit({.cpus = 8, .deadline = 301min});
  CHECK(rig.why(too_long).pools.at(0).code == "reservation");
  CHECK(rig.why(too_long).estimated_start == rig.now + 8h);
  const JobId in_time = rig.submit({.cpus = 8, .deadline = 5h});
  REQUIRE(rig.runs(in_time));
  rig.wait(4h);
  rig.finish(in_time);
  rig.wait(1h);
  CHECK(rig.count(gang) == 2);
}

TEST_CASE("A gang keeps its other nodes while one is in maintenance, and down") {
  Rig rig(two_racks(2));
  book_rack(rig, 0s, 6s);
  rig.put_cluster({.name = "c", .nodes = two_racks(2)}, {{"n1", {.unschedulable = true}}});
  const Jobs gang = rig.submit_gang({.cpus = 8, .deadline = 1h}, 2);
  const JobId later = rig.submit({.queue = "other", .deadline = 336h});
  CHECK(!rig.runs(later));
  rig.put_cluster({.name = "c", .nodes = two_racks(2)});
  rig.wait(6s);
  CHECK(rig.count(gang) == 2);
}

TEST_CASE("A job that waits for a far window leaves a reservation to those that can run before") {
  Rig rig(two_racks(1));
  if (GENERATE(false, true)) rig.put_queue({.name = "q", .amount_caps = {{"cpu", 8000}}});
  book_rack(rig, 100h, 101h);
  CHECK(rig.why(rig.submit({.cpus = 8, .deadline = 200h})).estimated_start == rig.now + 101h);
  const JobId in_the_way = rig.submit({.deadline = 1h});
  const JobId before = rig.submit({.cpus = 8, .deadline = 1h});
  CHECK(!rig.runs(rig.submit({.deadline = 2h})));
  rig.finish(in_the_way);
  CHECK(rig.runs(before));
}

TEST_CASE("A reservation for after a window holds beside one for before it") {
  Rig rig(two_racks(2));
  book_rack(rig, 0h, 10h);
  const JobId in_the_way = rig.submit({.cpus = 4, .deadline = 1h});
  const Jobs gang = rig.submit_gang({.cpus = 8, .deadline = 1h}, 2);
  const JobId before = rig.submit({.cpus = 6, .deadline = 1h});
  CHECK_THAT(rig.why(before).summary, ContainsSubstring("It should start by"));
  // The earlier job leaves it 2 CPUs, but the gang does not.
  const JobId too_long = rig.submit({.cpus = 2, .deadline = 11h});
  rig.finish(in_the_way);
  REQUIRE(rig.runs(before));
  rig.finish(before);
  CHECK(!rig.runs(too_long));
  rig.wait(10h);
  CHECK(rig.count(gang) == 2);
}

Wish in_rack(const std::string& rack, Wish wish) {
  wish.refine = [=](SchedulingKey& key) { key.node_selector = {{"rack", rack}}; };
  return wish;
}

TEST_CASE("Jobs that wait for windows under one cap start one after the other") {
  Rig rig(two_racks(2));
  rig.put_queue({.name = "q", .amount_caps = {{"cpu", 8000}}});
  for (const char* rack : {"r0", "r1"}) book_rack(rig, 0h, 4h, rack);
  const JobId first = rig.submit(in_rack("r0", {.cpus = 8, .deadline = 1h}));
  const JobId second = rig.submit(in_rack("r1", {.cpus = 8, .deadline = 1h}));
  rig.wait(4h);
  REQUIRE(rig.runs(first));
  rig.finish(first);
  CHECK(rig.runs(second));
}

TEST_CASE("A job that is at its cap and waits for a window has the cap when that ends") {
  Rig rig(two_racks(2));
  rig.put_queue({.name = "q", .amount_caps = {{"cpu", 8000}}});
  book_rack(rig, 0h, 4h);
  const Jobs in_the_way = rig.submit({.cpus = 4, .deadline = 1h}, 2);
  const JobId large = rig.submit(in_rack("r0", {.cpus = 8, .deadline = 1h}));
  const JobId too_long = rig.submit({.cpus = 4, .deadline = 9h});
  for (const JobId job : in_the_way) rig.finish(job);
  CHECK_THAT(
      rig.why(too_long).summary,
      ContainsSubstring(to_text(large) + " of queue q, which waits for maintenance to end; "
                                         "a job with a time limit of 4h or less could pass"));
  rig.wait(4h);
  CHECK(rig.runs(large));
}

TEST_CASE("A forecast counts a node that returns before a reserved job's time") {
  Rig rig(two_racks(2));
  book_rack(rig, 0h, 1h, "r0");
  book_rack(rig, 1min, 6h, "r1");
  rig.submit_gang({.cpus = 8, .deadline = 1h}, 2);
  const JobId sooner = rig.submit({.deadline = 2h});
  CHECK(rig.why(sooner).estimated_start == rig.now + 1h);
  rig.wait(1h);
  CHECK(rig.runs(sooner));
}

TEST_CASE("A job is promised the first gap between windows that is long enough") {
  Rig rig(two_racks(1));
  const int windows = GENERATE(3, 100);
  for (int index = 0; index < windows; ++index) {
    const Time from = rig.now + index * 3h + 1h;
    rig.engine->put_window({.name = std::to_string(index), .from = from, .until = from + 1h},
                           rig.now);
  }
  const JobId fits_a_gap = rig.submit({.cpus = 8, .deadline = 2h});
  CHECK(rig.why(fits_a_gap).estimated_start == rig.now + 2h);
  rig.cancel(fits_a_gap);
  const JobId longer = rig.submit({.cpus = 8, .deadline = 121min});
  CHECK(rig.why(longer).estimated_start == rig.now + windows * 3h - 1h);
  rig.engine->put_window({.name = "endless", .from = rig.now + 1h, .until = Time::max()}, rig.now);
  rig.settle();
  CHECK(!rig.why(longer).estimated_start);
}

TEST_CASE("A reservation is not made where maintenance would come first") {
  Rig rig(two_racks(2));
  rig.submit({.cpus = 8, .deadline = 1h});
  rig.submit({.cpus = 8, .deadline = 4h});
  book_rack(rig, 2h, 5h);
  CHECK(rig.why(rig.submit({.cpus = 8, .deadline = 90min})).estimated_start == rig.now + 4h);
}

TEST_CASE("A job for which maintenance comes too soon takes no other's reservation") {
  Rig rig({node("n1", 4, 0, "a"), node("n2", 4, 0, "b")});
  rig.submit({.cpus = 3, .deadline = 1h}, 2);
  rig.engine->put_window({.name = "all", .from = rig.now + 90min, .until = rig.now + 3h}, rig.now);
  const Jobs reserved = rig.submit({.cpus = 4, .deadline = 10min, .priority = 10}, 2);
  rig.submit({.cpus = 4, .queue = "other", .deadline = 25min}, 2);
  const JobId too_long = rig.submit({.cpus = 2, .deadline = 50min});
  rig.submit({.cpus = 2, .deadline = 51min});
  for (const JobId job : reserved)
    CHECK(rig.why(job).summary.find("It should start by") != std::string::npos);
  CHECK(rig.why(too_long).estimated_start >= rig.now + 3h);
}

TEST_CASE("A window covers a node that joins its rack later") {
  Rig rig(two_racks(1));
  book_rack(rig, 2h, 5h);
  rig.put_cluster({.name = "c", .nodes = two_racks(3)});
  CHECK(rig.count(rig.submit({.cpus = 8, .deadline = 3h}, 3)) == 1);
  CHECK(rig.engine->nodes("c", "", "n3").at(0).window == "r0");
}

TEST_CASE("No run reaches into a window, and every job runs in the end", "[property]") {
  for (const std::uint64_t seed : test::seeds(30)) {
    INFO("seed " << seed);
    property::Dice dice(seed);
    Rig rig(two_racks(4));
    if (dice.one_in(2)) rig.put_queue({.name = "q", .amount_caps = {{"cpu", 24'000}}});
    rig.stops_at_once = dice.one_in(2);
    for (const char* rack : {"r0", "r1"})
      book_rack(rig, dice.roll(1, 8) * 30min, dice.roll(9, 12) * 30min, rack);
    const std::vector<WindowStanding> windows = rig.engine->windows(rig.now);
    const auto end_of = [&](const Run& run) {
      return run.leased_at + std::chrono::seconds(rig.jobs.at(run.job).job.traits.deadline_seconds);
    };
    for (int step = 0; step < 20 || !rig.held.empty() || !rig.engine->windows(rig.now).empty();
         ++step) {
      const Wish wish{.cpus = dice.pick({2, 4, 8}),
                      .queue = dice.pick({"q", "r"}),
                      .priority_class = dice.pick({"armada-default", preemptible, urgent}),
                      .deadline = dice.roll(1, 6) * 30min,
                      .requeue = true};
      if (step < 20) dice.one_in(4) ? rig.submit_gang(wish, dice.roll(2, 3)) : rig.submit(wish, 1);
      for (const auto& [id, stored] : rig.jobs) {
        if (stored.progress.state == JobState::queued && rig.why(id).pools.at(0).code == "turn")
          FAIL("it could start");
      }
      rig.wait(rig.stopping.empty() ? 15min : 1min);
      rig.let_stops_finish();
      for (const auto& [id, run] : std::map(rig.held)) {
        if (end_of(run) <= rig.now && rig.runs(run.job)) rig.finish(run.job);
      }
    }
    for (const Lease& lease : rig.leases) {
      const std::string rack =
          (lease.run.placement->address.node.back() - '1') % 2 == 0 ? "r0" : "r1";
      const MaintenanceWindow& window =
          (windows[0].window.name == rack ? windows[0] : windows[1]).window;
      if (lease.run.leased_at < window.until && end_of(lease.run) > window.from)
        FAIL("a run is in a window");
    }
    CHECK(std::ranges::all_of(rig.jobs, [](const auto& job) { return !job.second.run.empty(); }));
  }
}

TEST_CASE("With windows, a job starts by the time that it was promised", "[property]") {
  int promises_for_after = 0;
  for (const std::uint64_t seed : test::seeds(40)) {
    INFO("seed " << seed);
    property::Dice dice(seed);
    Rig rig(two_racks(4));
    for (int index = dice.roll(1, 4); index > 0; --index) {
      const Time from = rig.now + dice.roll(0, 16) * 30min;
      rig.engine->put_window({.name = std::to_string(index),
                              .selector = {{"rack", Operator::in, {dice.pick({"r0", "r1"})}}},
                              .from = from,
                              .until = from + dice.roll(1, 6) * 30min},
                             rig.now);
    }
    std::map<JobId, Time> promises;
    for (int step = 0; step < 20 || !rig.held.empty() || !rig.engine->windows(rig.now).empty();
         ++step) {
      const Wish wish{.cpus = dice.pick({2, 4, 8}),
                      .queue = dice.pick({"q", "r"}),
                      .deadline = dice.roll(1, 8) * 30min};
      if (step < 20) dice.one_in(3) ? rig.submit_gang(wish, dice.roll(2, 4)) : rig.submit(wish, 1);
      for (const auto& [id, stored] : rig.jobs) {
        if (stored.progress.state != JobState::queued) continue;
        const Explanation why = rig.why(id);
        INFO(why.summary);
        if (promises.contains(id) && promises[id] <= rig.now) FAIL("a promise is broken");
        if (why.summary.find("It should start by") == std::string::npos) continue;
        const bool is_new = promises.try_emplace(id, why.estimated_start.value()).second;
        if (is_new && why.summary.find("after the maintenance") != std::string::npos)
          ++promises_for_after;
      }
      // Runs end just before their limits, and so before any window that ends with them.
      rig.wait(30min - 1ms);
      const std::map held = rig.held;
      for (const auto& [id, run] : held) {
        const std::chrono::seconds limit(rig.jobs.at(run.job).job.traits.deadline_seconds);
        if (run.leased_at + limit <= rig.now + 1ms) rig.finish(run.job);
      }
      rig.wait(1ms);
    }
  }
  CHECK(promises_for_after > 20);
}

}  // namespace
}  // namespace berth::rig
