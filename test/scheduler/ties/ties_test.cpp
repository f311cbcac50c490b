#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

Wish after(JobId parent, ConditionKind kind = ConditionKind::success) {
  return {.conditions = {{.kind = kind, .parents = {parent}}}};
}

void fail_job(Rig& rig, JobId job, Cause cause = Cause::error) {
  rig.report(job, ReportKind::failed, std::make_shared<const Failure>(Failure{.cause = cause}));
}

void hold(Rig& rig, JobId id, bool is_held = true) {
  rig.engine->set_held({.ids = {id}}, is_held, rig.now);
  rig.settle();
}

TEST_CASE("Each kind of condition follows its parent's end, whenever that came") {
  using enum ConditionKind;
  const auto [kind, succeeds, expected] = GENERATE(table<ConditionKind, bool, JobState>({
      {success, true, JobState::running},
      {success, false, JobState::cancelled},
      {end, true, JobState::running},
      {end, false, JobState::running},
      {failure, true, JobState::cancelled},
      {failure, false, JobState::running},
  }));
  Rig rig(nodes(1, 8));
  const JobId parent = rig.submit({});
  const JobId early = rig.submit(after(parent, kind));
  rig.restart();
  CHECK(rig.state(early) == JobState::queued);
  CHECK_THAT(rig.why(early).summary, ContainsSubstring("waits for job " + to_text(parent)));
  succeeds ? rig.finish(parent) : fail_job(rig, parent);
  CHECK(rig.state(early) == expected);
  CHECK(rig.state(rig.submit(after(parent, kind))) == expected);
}

TEST_CASE("A parent that is being retried has not failed") {
  Rig rig(nodes(1, 8));
  const JobId parent = rig.submit({.extras = {.retries_left = 1}});
  const JobId child = rig.submit(after(parent));
  const JobId grandchild = rig.submit(after(child));
  fail_job(rig, parent);
  rig.restart();
  rig.wait(1min);
  CHECK(rig.runs(parent));
  CHECK(rig.count({child, grandchild}, JobState::queued) == 2);
  fail_job(rig, parent);
  CHECK(rig.count({child, grandchild}, JobState::cancelled) == 2);
}

TEST_CASE("A job is requeued at its limit as often as it asked") {
  Rig rig(nodes(1, 1));
  const JobId job = rig.submit({.deadline = 1h, .extras = {.limit_requeues_left = 2}});
  for (int requeues = 0; requeues < 2; ++requeues) {
    fail_job(rig, job, Cause::deadline_exceeded);
    rig.restart();
    REQUIRE(rig.runs(job));
  }
  fail_job(rig, job, Cause::deadline_exceeded);
  CHECK(rig.state(job) == JobState::failed);
}

TEST_CASE("A job that waits for a parent or a release takes nothing from others") {
  Rig rig(nodes(1, 4));
  const Jobs others = rig.submit(evictable("other"), 3);
  Wish wish = GENERATE(true, false) ? after(others[0]) : Wish{.extras = {.held = true}};
  wish.cpus = 4;
  wish.priority_class = urgent;
  const JobId waiting = rig.submit(wish);
  CHECK(rig.runs(rig.submit(evictable("other"))));
  CHECK(rig.state(waiting) == JobState::queued);
  CHECK(rig.preemptions == 0);
}

TEST_CASE("Holding a gang's member gives up the gang's reservation") {
  Rig rig(nodes(1, 2));
  const JobId first = rig.submit({});
  const Jobs gang = rig.submit_gang({}, 2);
  const JobId behind = rig.submit({});
  REQUIRE(rig.state(behind) == JobState::queued);
  hold(rig, gang[1]);
  CHECK(rig.runs(behind));
  rig.finish(first);
  rig.finish(behind);
  rig.restart();
  CHECK(rig.count(gang) == 0);
  CHECK_THAT(rig.why(gang[0]).summary, ContainsSubstring("is held"));
  hold(rig, gang[0], false);
  CHECK(rig.count(gang) == 2);
}

TEST_CASE("A gang that comes in parts is cancelled whole") {
  Rig rig(nodes(1, 4));
  const JobId parent = rig.submit({});
  fail_job(rig, parent);
  Wish wish = after(parent);
  wish.gang = std::make_shared<const GangSpec>(GangSpec{"parts", 2});
  const JobId first = rig.submit(wish);
  wish.conditions.clear();
  CHECK(rig.count({first, rig.submit(wish)}, JobState::cancelled) == 2);
}

TEST_CASE("A throttle holds across restarts, and can be changed") {
  Rig rig(nodes(1, 100));
  const JobId array = rig.submit_array({}, "0-19%3");
  const Jobs tasks = rig.tasks(array);
  const auto throttle = [&](std::uint32_t most) {
    REQUIRE(rig.engine->throttle(array, most, rig.now));
    rig.settle();
  };
  rig.restart();
  CHECK(rig.count(tasks) == 3);
  CHECK_THAT(rig.why(tasks[9]).summary, ContainsSubstring("may have 3 at once"));
  rig.finish(tasks[1]);
  CHECK(rig.runs(tasks[3]));
  throttle(2);
  rig.restart();
  rig.finish(tasks[0]);
  CHECK(rig.count(tasks) == 2);
  throttle(0);
  CHECK(rig.count(tasks) == 18);
}

TEST_CASE("A lower throttle keeps the first tasks in line") {
  Rig rig(nodes(1, 1));
  const JobId blocker = rig.submit({});
  const JobId array = rig.submit_array({}, "0-5%3");
  REQUIRE(rig.engine->throttle(array, 1, rig.now));
  rig.settle();
  rig.finish(blocker);
  CHECK(rig.runs(rig.tasks(array).front()));
}

TEST_CASE("A preempted task comes back within its throttle") {
  Rig rig(nodes(1, 2));
  const Jobs tasks = rig.tasks(rig.submit_array(evictable("q"), "0-4%2"));
  const JobId intruder = rig.submit({.cpus = 2, .priority_class = urgent});
  CHECK(rig.count(tasks) == 0);
  rig.put_cluster({.name = "d", .nodes = nodes(1, 8)});
  rig.finish(intruder);
  CHECK(rig.count(tasks) == 2);
  CHECK(rig.count({tasks[0], tasks[1]}) == 2);
}

TEST_CASE("A task follows the task of its index, and an array's child all of them") {
  Rig rig(nodes(1, 100));
  const JobId first = rig.submit_array({}, "0-2");
  Wish wish = after(first, ConditionKind::same_index);
  wish.conditions[0].parent_indices = rig.arrays.at(first).shape.indices;
  const Jobs parents = rig.tasks(first);
  const Jobs tasks = rig.tasks(rig.submit_array(wish, "1-3"));
  const JobId next = rig.submit(after(first));
  const JobId clean_up = rig.submit(after(first, ConditionKind::failure));
  CHECK(rig.count(tasks) == 1);
  rig.finish(parents[1]);
  rig.restart();
  fail_job(rig, parents[2]);
  CHECK(rig.runs(tasks[0]));
  CHECK(rig.count({tasks[1], next}, JobState::cancelled) == 2);
  CHECK(rig.state(clean_up) == JobState::queued);
  rig.finish(parents[0]);
  CHECK(rig.runs(clean_up));
}

TEST_CASE("The job last moved to the front starts first, also after a restart") {
  Rig rig(nodes(1, 1));
  const Jobs jobs = rig.submit({}, 4);
  for (const JobId job : {jobs[2], jobs[3]}) {
    rig.engine->promote({.ids = {job}}, rig.engine->next_promotion(), rig.now);
    rig.settle();
    rig.restart();
  }
  JobId running = jobs[0];
  for (const JobId next : {jobs[3], jobs[2], jobs[1]}) {
    rig.finish(std::exchange(running, next));
    CHECK(rig.runs(next));
  }
}

}  // namespace
}  // namespace berth::rig
