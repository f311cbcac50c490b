#include "scheduler/health/farm.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

using Treatment = Sickness::Treatment;

Wish pinned_to_node(const std::string& name) {
  return {.refine = [name](SchedulingKey& key) {
    key.affinity = {
        AffinityTerm{.on_name = {Expression{.key = "metadata.name", .values = {name}}}}};
  }};
}

void report_problems(Rig& rig, const std::vector<std::string>& names,
                     const std::string& type = "GPUMissing") {
  NodeConditions conditions;
  for (const std::string& name : names) conditions[name].problems = {{type, "7 of 8"}};
  rig.put_cluster(*rig.executors.at("c").shape, conditions);
}

TEST_CASE("Of 120 jobs, a node in four that fails them all takes at most 20") {
  const int slots = GENERATE(1, 4, 8);
  const Duration length = GENERATE(as<Duration>(), 20ms, 2s, 1min, 3h);
  const std::string broken = GENERATE(as<std::string>(), "n1", "n4");
  CAPTURE(slots, length.count(), broken);
  Farm farm(nodes(4, slots));
  farm.break_nodes({broken}, length);
  const Jobs jobs = farm.submit({}, 120);
  farm.play_out(jobs);
  CHECK(farm.count(jobs, JobState::succeeded) >= 100);
  CHECK(farm.ever_sick == std::set{broken});
}

TEST_CASE("Jobs that come one by one are tried elsewhere, which shows whose fault it is") {
  const bool is_the_node = GENERATE(true, false);
  Farm farm(nodes(4, 8, GENERATE(0, 8)));
  farm.break_nodes(
      is_the_node ? std::set<std::string>{"n1"} : std::set<std::string>{"n1", "n2", "n3", "n4"},
      1s);
  const Jobs tasks = farm.tasks(farm.submit_array({}, "1-120%1"));
  farm.play_out(tasks);
  CHECK(farm.count(tasks, JobState::failed) == (is_the_node ? 5 : 120));
  CHECK(farm.ever_sick.size() == (is_the_node ? 1 : 0));
}

TEST_CASE("A node waits for word from elsewhere, and says so") {
  Farm farm(nodes(2, 1));
  farm.break_nodes({"n1"}, 1h);
  const Jobs jobs = farm.submit({}, 20);
  farm.play(1s);
  CHECK(farm.count(jobs, JobState::failed) == 5);
  CHECK(!farm.sickness("n1"));
  const JobId pinned = farm.submit(pinned_to_node("n1"));
  CHECK_THAT(farm.why(pinned).summary, ContainsSubstring("held back after failures"));

  farm.play(5s);
  CHECK(farm.sickness("n1").value().reason ==
        "failed 5 jobs in a row whose like did well on other nodes");
  CHECK(farm.why(pinned).pools.at(0).code == "closed_nodes");
  CHECK_THAT(farm.why(pinned).summary, ContainsSubstring("set aside for failing jobs"));
  CHECK(!farm.engine->dry_run("q", std::array{Wish{}.traits()}, farm.now).at(0).placement);
}

TEST_CASE("Some failures say nothing about a node") {
  Farm farm(nodes(4, 2));
  Cause cause = Cause::error;
  farm.fate = [&](JobId, const std::string& node) {
    return node == "n1" ? Farm::failure(10ms, cause) : Farm::success(1min);
  };
  SECTION("those of the job's own making") {
    cause = GENERATE(Cause::out_of_memory, Cause::deadline_exceeded, Cause::evicted);
    farm.submit({}, 40);
  }
  SECTION("those of jobs that are pinned to it") {
    farm.submit(pinned_to_node("n2"), 10);
    farm.submit(pinned_to_node("n1"), 40);
  }
  SECTION("those of another user, whose jobs fail wherever they go") {
    farm.fate = [&](JobId job, const std::string&) {
      return *farm.jobs.at(job).job.traits.owner == "ann" ? Farm::success(1h) : Farm::failure();
    };
    farm.submit({.owner = "ann"}, 6);
    farm.submit({.owner = "bob"}, 40);
  }
  SECTION("those of one job that is retried") {
    const Jobs jobs = farm.submit({.extras = {.retries_left = 9}}, 8);
    farm.fate = [jobs](JobId job, const std::string&) {
      return job == jobs.front() ? Farm::failure() : Farm::success(1h);
    };
  }
  farm.play(20min);
  CHECK(std::ranges::count(farm.stored_runs, RunState::failed,
                           [](const auto& entry) { return entry.second.state; }) >= 10);
  CHECK(farm.ever_sick.empty());
}

TEST_CASE("Cancels and preemptions are no evidence") {
  Farm farm(nodes(2, 1));
  farm.break_nodes({}, 1h);
  const Jobs jobs = farm.submit({}, 30);
  farm.play(1min);
  for (int turn = 1; turn <= 20; ++turn) {
    turn % 2 == 0 ? farm.cancel(jobs[turn]) : farm.report(jobs[turn], ReportKind::preempted);
    farm.play(1s);
  }
  CHECK(farm.runs(jobs[21]));
  CHECK(farm.ever_sick.empty());
}

TEST_CASE("A gang's failure blames the node of the member that failed") {
  SchedulingConfig config;
  config.node_health.max_fraction = 1;
  Farm farm(nodes(6, 1), config);
  farm.break_nodes({"n2"}, 1h);
  for (int gangs = 0; gangs < 12; ++gangs) farm.submit_gang({}, 2);
  farm.play(1min);
  CHECK(farm.ever_sick == std::set<std::string>{"n2"});
}

TEST_CASE("Gangs are tried elsewhere too, so a node in four fails few of them") {
  const int members = GENERATE(2, 3);
  const Duration length = GENERATE(as<Duration>(), 1s, 1min);
  const bool come_one_by_one = GENERATE(true, false);
  CAPTURE(members, length.count(), come_one_by_one);
  Farm farm(nodes(4, 1));
  farm.break_nodes({"n1"}, length);
  Jobs leaders;
  for (int gangs = 0; gangs < 20; ++gangs) {
    leaders.push_back(farm.submit_gang({}, members).front());
    if (come_one_by_one) farm.play(2 * length);
  }
  farm.play_out(leaders);
  CHECK(farm.count(leaders, JobState::succeeded) >= 12);
  CHECK(farm.ever_sick == std::set<std::string>{"n1"});
}

TEST_CASE("A gang whose leader always fails blames no node, though its workers succeed") {
  Farm farm(nodes(2, 1));
  std::set<JobId> leaders;
  farm.fate = [&](JobId job, const std::string&) {
    return leaders.contains(job) ? Farm::failure(2s) : Farm::success(1s);
  };
  for (int gangs = 0; gangs < 12; ++gangs) leaders.insert(farm.submit_gang({}, 2).front());
  farm.play(1min);
  CHECK(farm.count({leaders.begin(), leaders.end()}, JobState::failed) == 12);
  CHECK(farm.ever_sick.empty());
}

TEST_CASE("A node returns at once when the jobs that it failed fail elsewhere too") {
  Farm farm(nodes(4, 1));
  const Jobs jobs = farm.submit({}, 40);
  farm.fate = [&](JobId job, const std::string&) {
    return job < jobs[3] ? Farm::success(1min) : Farm::failure();
  };
  farm.play(30s);
  CHECK(farm.is("n4", Treatment::set_aside));
  farm.play(31s);
  CHECK(farm.engine->sick_nodes().empty());
}

TEST_CASE("A node returns on trial, after pauses that double") {
  SchedulingConfig config;
  config.node_health.max_pause = 40min;
  Farm farm(nodes(4, 4), config);
  farm.break_nodes({"n1"}, 3min);
  const Jobs jobs = farm.submit({}, 600);
  farm.play(1min);
  const int failed = farm.count(jobs, JobState::failed);
  Time trial = farm.sickness("n1").value().trial_at.value();
  int trials = 0;
  for (const Duration pause : {20min, 40min, 40min}) {
    farm.play(trial - farm.now + 1min);
    CHECK(farm.count(jobs, JobState::failed) == failed + ++trials);
    const Time next = farm.sickness("n1").value().trial_at.value();
    CHECK(std::chrono::floor<std::chrono::minutes>(next - trial) == pause);
    trial = next;
  }
  farm.break_nodes({}, 3min);
  farm.play(trial - farm.now + 1min);
  CHECK(farm.is("n1", Treatment::on_trial));
  CHECK(farm.runs_on("n1") == 1);
  farm.play(3min);
  CHECK(!farm.sickness("n1"));
  CHECK(farm.runs_on("n1") == 4);
}

TEST_CASE("A trial does not wait for old runs, and ends even if no job comes") {
  Farm farm(nodes(4, 4));
  const JobId old = farm.submit({.owner = "ann"});
  const Jobs jobs = farm.submit({}, 40);
  farm.fate = [&](JobId job, const std::string& node) {
    return job == old ? Farm::success(9h) : node == "n1" ? Farm::failure() : Farm::success(1min);
  };
  farm.play(11min);
  CHECK(farm.count(jobs) == 0);
  CHECK(farm.is("n1", Treatment::on_trial));
  farm.break_nodes({}, 1h);
  SECTION("a job beside the old one") {
    CHECK(farm.count(farm.submit(pinned_to_node("n1"), 3)) == 1);
  }
  SECTION("a gang that needs all of the node") {
    const Jobs gang = farm.submit_gang({}, 15);
    CHECK(farm.count(gang) == 0);
    farm.play(10min);
    CHECK(farm.count(gang) == 15);
  }
}

TEST_CASE("Forgiving and a node's replacement each forget its failures") {
  Farm farm(nodes(4, 2));
  farm.break_nodes({"n4"}, 1h);
  farm.submit({}, 40);
  farm.play(1min);
  REQUIRE(farm.is("n4", Treatment::set_aside));
  SECTION("forgiving") {
    farm.engine->forgive({"c", "n4"});
    farm.settle();
  }
  SECTION("a replacement") {
    farm.put_cluster({.name = "c", .nodes = nodes(3, 2)});
    farm.put_cluster({.name = "c", .nodes = nodes(4, 2)});
  }
  CHECK(farm.engine->sick_nodes().empty());
  CHECK(farm.stored_health.empty());
  CHECK(farm.runs_on("n4") == 2);
  farm.play(1min);
  CHECK(farm.is("n4", Treatment::set_aside));
}

TEST_CASE("A bad condition sets a node aside for as long as it lasts") {
  Farm farm(nodes(4, 1));
  const JobId running = farm.submit({});
  report_problems(farm, {"n1"}, "SysctlChanged");
  CHECK(!farm.sickness("n1"));
  report_problems(farm, {"n1"});
  CHECK(farm.runs(running));
  farm.finish(running);
  const JobId job = farm.submit(pinned_to_node("n1"));
  farm.restart();
  farm.wait(48h);
  CHECK(farm.sickness("n1").value().reason == "condition GPUMissing: 7 of 8");
  CHECK_THAT(farm.why(job).summary, ContainsSubstring("set aside for the condition GPUMissing"));

  SECTION("until it clears") {
    report_problems(farm, {});
    CHECK(farm.runs(job));
  }
  SECTION("or is overlooked, until it comes anew") {
    farm.engine->forgive({"c", "n1"});
    report_problems(farm, {"n1"});
    CHECK(farm.runs(job));
    report_problems(farm, {});
    report_problems(farm, {"n1"});
    CHECK(farm.is("n1", Treatment::set_aside));
  }
}

TEST_CASE("A pool sets aside its fraction, or one node if it has another") {
  const auto [size, fraction, expected] = GENERATE(table<int, double, int>(
      {{1, 0.25, 0}, {2, 0.25, 1}, {7, 0.25, 1}, {8, 0.25, 2}, {8, 0.0, 0}, {1, 1.0, 1}}));
  SchedulingConfig config;
  config.node_health.max_fraction = fraction;
  Farm farm(nodes(size, 1), config);
  std::vector<std::string> all;
  for (const NodeShape& shape : nodes(size, 1)) all.push_back(shape.name);
  report_problems(farm, all);
  CHECK(std::ssize(farm.engine->sick_nodes()) == size);
  CHECK(farm.count(farm.submit({}, size)) == size - expected);
}

TEST_CASE("A sick node that its pool cannot spare is used last, and set aside in its turn") {
  Farm farm(nodes(4, 1));
  report_problems(farm, {"n2"});
  farm.wait(1s);
  report_problems(farm, {"n1", "n2"});
  CHECK(farm.is("n1", Treatment::left_in_use));
  CHECK(farm.node_of(farm.submit({})) == "n3");
  report_problems(farm, {"n1"});
  CHECK(farm.is("n1", Treatment::set_aside));
}

TEST_CASE("With failures at zero, they are ignored") {
  SchedulingConfig config;
  config.node_health.failures = 0;
  Farm farm(nodes(4, 1), config);
  farm.break_nodes({"n1"}, 1min);
  const Jobs jobs = farm.submit({}, 120);
  farm.play_out(jobs);
  CHECK(farm.count(jobs, JobState::failed) == 117);
}

TEST_CASE("Weighing a failure takes little work, in a small pool or a large one") {
  const int size = GENERATE(8, 160);
  const auto work_per_job = [&](std::uint32_t failures) {
    SchedulingConfig config;
    config.node_health.failures = failures;
    Farm farm(nodes(size, 1), config);
    farm.fate = [](JobId, const std::string&) { return Farm::failure(1s); };
    const Jobs jobs = farm.submit({}, 7 * size);
    return farm.work_of([&] { farm.play_out(jobs); }) / jobs.size();
  };
  CHECK(work_per_job(5) < work_per_job(0) + 100);
}

}  // namespace
}  // namespace berth::rig
