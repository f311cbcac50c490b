#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

using enum EventKind;
using Events = std::vector<EventKind>;

FailurePtr failure_of(std::string message, std::string category = {}) {
  return std::make_shared<const Failure>(
      Failure{.message = std::move(message), .category = std::move(category)});
}

TEST_CASE("Reports that are late, repeated or out of order change nothing") {
  Rig rig(nodes(1, 1));
  const JobId job = rig.submit({});
  for (const auto kind :
       {ReportKind::pending, ReportKind::running, ReportKind::succeeded, ReportKind::failed}) {
    rig.report(job, kind);
  }
  CHECK(rig.events(job) == Events{leased, running, succeeded});
}

TEST_CASE("A doomed job backs off and fails with its message, and the next one runs") {
  Rig rig(nodes(1, 8, 1));
  const Jobs jobs = rig.submit({.gpus = 1}, 2);
  rig.report(jobs[0], ReportKind::returned, failure_of("the webhook says no"), true);
  CHECK(rig.runs(jobs[1]));
  CHECK_THAT(rig.why(jobs[0]).summary, ContainsSubstring("pausing after 1 attempt"));
  rig.finish(jobs[1]);
  for (const Duration pause : {1s, 2s, 4s}) {
    rig.wait(pause - 1ms);
    CHECK(rig.state(jobs[0]) == JobState::queued);
    rig.wait(1ms);
    rig.report(jobs[0], ReportKind::returned, failure_of("the webhook says no"), true);
  }
  CHECK(rig.state(jobs[0]) == JobState::failed);
  CHECK(rig.message(jobs[0]) == "the webhook says no. That was attempt 4, and maxRetries is 3.");
}

TEST_CASE("A retry avoids the node that failed it, and other jobs of its key do not") {
  Rig rig(nodes(2, 4));
  const JobId job = rig.submit({});
  rig.report(job, ReportKind::returned, failure_of("bad disk"), true);
  rig.restart();
  rig.wait(1s);
  CHECK(rig.node_of(job) == "n2");
  rig.submit({.cpus = 3});
  CHECK(rig.node_of(rig.submit({})) == "n1");
}

TEST_CASE("A lease that comes back unattempted never fails its job") {
  Rig rig(nodes(1, 1));
  const JobId job = rig.submit({.fail_fast = true});
  for (int returns = 0; returns < 12; ++returns) {
    rig.report(job, ReportKind::returned, failure_of("exceeded quota"));
    rig.wait(5min);
  }
  CHECK(rig.runs(job));
}

TEST_CASE("A run is lost when two successive lists lack it") {
  Rig rig(nodes(1, 2));
  const JobId job = rig.submit({});
  const JobId fragile = rig.submit({.fail_fast = true});
  rig.held.clear();
  rig.wait(1s);
  CHECK(rig.events(job) == Events{leased, running});
  rig.wait(1s);
  CHECK(rig.events(job) == Events{leased, running, lease_expired, leased, running});
  CHECK(rig.events(fragile) == Events{leased, running, lease_expired, failed});
}

TEST_CASE("Only the process that got a lease is sent it again") {
  Rig rig(nodes(1, 1));
  rig.starts_runs = false;
  const JobId job = rig.submit({.fail_fast = true});
  rig.wait(1min);
  rig.restart();
  rig.instance = 2;
  rig.list_runs("c", true);
  rig.settle();
  REQUIRE(rig.leases.size() == 3);
  CHECK(rig.leases[1].run.id == rig.leases[0].run.id);
  CHECK(rig.leases[2].run.id != rig.leases[0].run.id);
  CHECK(rig.jobs.at(job).progress.failed_attempts == 0);
}

TEST_CASE("A silent executor loses its runs, but an outage of ours costs nothing") {
  Rig rig(nodes(1, 100));
  const Jobs jobs = rig.submit({}, 100);
  rig.silent = {"c"};
  rig.now += 5h;
  rig.restart();
  rig.wait(1h - 1ms);
  CHECK(rig.count(jobs) == 100);
  rig.wait(1ms);
  CHECK(rig.count(jobs, JobState::queued) == 100);

  // The lost runs keep their room until the executor has let go of them.
  rig.silent = {};
  rig.stops_at_once = false;
  rig.list_runs("c", true);
  rig.settle();
  CHECK(rig.count(jobs) == 0);
  rig.let_stops_finish();
  CHECK(rig.count(jobs) == 100);
}

TEST_CASE("The runs of a node or a cluster that has gone are retried elsewhere") {
  Rig rig(nodes(2, 1));
  const JobId job = rig.submit({});
  rig.put_cluster({.name = "c", .nodes = {node("n2", 1)}});
  CHECK(rig.node_of(job) == "n2");
  rig.put_cluster({.name = "d", .nodes = {node("far", 1)}});
  rig.remove_cluster("c");
  CHECK(rig.node_of(job) == "far");
}

TEST_CASE("A cancelled run holds its room until it has stopped, across a restart too") {
  Rig rig(nodes(1, 1));
  rig.stops_at_once = false;
  const Jobs jobs = rig.submit({}, 2);
  rig.cancel(jobs[0]);
  CHECK(rig.events(jobs[0]) == Events{leased, running, cancelling, cancelled});
  CHECK(rig.state(jobs[1]) == JobState::queued);
  rig.restart();
  CHECK_THAT(rig.why(jobs[1]).summary, ContainsSubstring("a run that Berth does not know"));
  rig.let_stops_finish();
  CHECK(rig.runs(jobs[1]));
}

TEST_CASE("An executor gets only so many leases that it has not confirmed") {
  Rig rig(nodes(1, 10), {.max_unacknowledged_jobs_per_executor = 4});
  rig.starts_runs = false;
  const Jobs jobs = rig.submit({}, 10);
  CHECK(rig.count(jobs, JobState::leased) == 4);
  CHECK(rig.why(jobs[4]).pools.at(0).code == "executor");
  rig.report(jobs[0], ReportKind::pending);
  CHECK(rig.state(jobs[4]) == JobState::leased);
}

TEST_CASE("A capacity metric caps new leases until the next list") {
  Rig rig(nodes(1, 10));
  rig.engine->reconcile(
      {.executor = "c", .instance = 1, .room = {{{"cpu", 3000}, {"memory", 99 * gibibyte}}}},
      rig.now);
  const Jobs jobs = rig.submit({}, 10);
  CHECK(rig.count(jobs) == 3);
  CHECK_THAT(rig.why(jobs[3]).summary, ContainsSubstring("capacity metric"));
  rig.wait(1s);
  CHECK(rig.count(jobs) == 10);
}

TEST_CASE("Retry policies decide by category, and can add memory") {
  Rig rig(nodes(1, 4), {.retry_policies_enabled = true, .default_retry_policy = "p"});
  rig.engine->put_retry_policy(
      {"p", 2, false, {{.retry = true, .category = "oom", .memory_factor = 2}}});
  const Jobs jobs = rig.submit({}, 2);
  rig.report(jobs[0], ReportKind::failed, failure_of("exit 1", "user_error"));
  CHECK(rig.state(jobs[0]) == JobState::failed);
  for (const Amount memory : {2 * gibibyte, 4 * gibibyte}) {
    rig.report(jobs[1], ReportKind::failed, failure_of("killed", "oom"));
    CHECK(rig.jobs.at(jobs[1]).events.back().retryable);
    rig.wait(1min);
    CHECK(rig.run_of(jobs[1]).key->request.get("memory") == memory);
  }
  rig.report(jobs[1], ReportKind::failed, failure_of("killed", "oom"));
  CHECK(rig.state(jobs[1]) == JobState::failed);
}

TEST_CASE("Draining requeues at no cost, on a silent cluster too") {
  Rig rig(nodes(1, 1));
  const JobId job = rig.submit({.fail_fast = true});
  rig.put_cluster({.name = "d", .nodes = {node("far", 1)}});
  rig.silent = {"c"};
  CHECK(rig.engine->requeue({"c", ""}, {"operator"}, rig.now) == 1);
  rig.settle();
  CHECK(rig.node_of(job) == "far");
  CHECK(rig.jobs.at(job).progress.failed_attempts == 0);
}

TEST_CASE("A large cancel takes several rounds, and none of its jobs starts meanwhile") {
  Rig rig(nodes(1, 1));
  const Jobs jobs = rig.submit({}, 35'000);
  CHECK(rig.engine->cancel({.queues = {"q"}, .job_set = "set"}, {}, rig.now) == 35'000);
  CHECK(rig.engine->has_unfinished_orders());
  rig.settle();
  CHECK(rig.count(jobs, JobState::cancelled) == 35'000);
  CHECK(rig.leases.size() == 1);
}

TEST_CASE("A gang is placed whole, on one value of its label") {
  std::vector<NodeShape> racks = nodes(4, 2);
  for (int index = 0; index < 4; ++index) racks[index].labels = {{"rack", index == 0 ? "x" : "y"}};
  Rig rig(racks);
  const Jobs gang = rig.submit_gang({.cpus = 2}, 3, "rack");
  for (std::uint32_t rank = 0; rank < 3; ++rank) {
    CHECK(rig.leases.at(rank).gang_rank == rank);
    CHECK(rig.leases.at(rank).gang_leader == gang[0]);
    CHECK(rig.leases.at(rank).uniformity_value == "y");
  }
  const Jobs next = rig.submit_gang({}, 3);
  CHECK(rig.count(next) == 0);
  CHECK_THAT(rig.why(next[2]).summary,
             ContainsSubstring("needs 3 members of 1 CPU and 1Gi of memory at once in one cluster; "
                               "there is room for 2"));
}

TEST_CASE("An incomplete gang holds nothing, says what it lacks, and expires") {
  Rig rig(nodes(1, 4));
  const Wish member{.gang = std::make_shared<const GangSpec>(GangSpec{"g", 4})};
  const Jobs first = rig.submit(member, 3);
  CHECK_THAT(rig.why(first[0]).summary, ContainsSubstring("gang g has 3 of 4 members"));
  const JobId single = rig.submit({.cpus = 4});
  CHECK(rig.runs(single));
  rig.finish(single);

  SECTION("its last member may come in a later call") {
    rig.restart();
    rig.submit(member);
    CHECK(rig.count(first) == 3);
    CHECK_THAT(rig.message(rig.submit(member)), ContainsSubstring("already has all its 4 members"));
  }
  SECTION("a member that contradicts it is refused with the difference") {
    const Wish other{.gang = std::make_shared<const GangSpec>(GangSpec{"g", 5})};
    CHECK_THAT(rig.engine->check_gangs("q", std::array{other.traits()}).error().message,
               ContainsSubstring("has cardinality \"4\", but this member gives \"5\""));
    CHECK(rig.state(rig.submit(other)) == JobState::rejected);
    CHECK(rig.count(first, JobState::queued) == 3);
  }
  SECTION("or it expires, and its id is free again") {
    rig.wait(1h);
    CHECK(rig.count(first, JobState::rejected) == 3);
    CHECK(rig.count(rig.submit(member, 4)) == 4);
  }
}

TEST_CASE("One member's end is the whole gang's") {
  Rig rig(nodes(3, 1));
  const Jobs gang = rig.submit_gang({}, 3);
  SECTION("a returned lease retries all") {
    rig.report(gang[1], ReportKind::returned, failure_of("no quota"));
    CHECK(rig.count(gang, JobState::queued) == 3);
    CHECK(rig.held.empty());
    rig.wait(1s);
    CHECK(rig.count(gang) == 3);
  }
  SECTION("a failure fails all, and the others are told why") {
    rig.report(gang[1], ReportKind::failed, failure_of("exit 1"));
    CHECK(rig.count(gang, JobState::failed) == 3);
    CHECK(rig.message(gang[0]) == "Gang member " + to_text(gang[1]) + " ended the attempt: exit 1");
  }
  SECTION("a cancel cancels all") {
    rig.cancel(gang[2]);
    CHECK(rig.count(gang, JobState::cancelled) == 3);
  }
  SECTION("but a success leaves the others, who can then not be retried") {
    rig.finish(gang[0]);
    rig.restart();
    CHECK(rig.count(gang) == 2);
    rig.report(gang[1], ReportKind::returned, failure_of("node lost"), true);
    CHECK(rig.count(gang, JobState::failed) == 2);
  }
}

}  // namespace
}  // namespace berth::rig
