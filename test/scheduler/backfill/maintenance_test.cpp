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

TEST_CASE("A gang that cannot end before a window holds no room, and evicts nobody") {
  Rig rig(two_racks(2));
  book_rack(rig, 2h, 5h);
  rig.submit({.cpus = 4, .priority_class = preemptible, .deadline = 1h});
  const Jobs gang = rig.submit_gang({.cpus = 8, .priority_class = urgent, .deadline = 3h}, 2);
  CHECK(rig.why(gang[0]).pools.at(0).code == "maintenance");
  CHECK(rig.preemptions == 0);
  CHECK(rig.runs(rig.submit({.cpus = 8, .deadline = 4h})));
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
  CHECK(rig.why(too_long).summary.find("until maintenance is over") != std::string::npos);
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

}  // namespace
}  // namespace berth::rig
