#include "scheduler/support/rig.h"
#include "scheduler/surveys.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

// Gives the number of steps.
template <typename Survey>
int finish_survey(Rig& rig, Survey& survey) {
  int steps = 1;
  while (!rig.engine->advance(survey, rig.now)) ++steps;
  return steps;
}

Timeline timeline_of(Rig& rig) {
  TimelineSurvey survey{"a"};
  finish_survey(rig, survey);
  return survey.timeline.value();
}

ClusterPool only_pool(const Rig& rig) { return rig.engine->clusters(rig.now).at(0).pools.at(0); }

TEST_CASE("What is free is summed node by node") {
  Rig rig(nodes(2, 16, 8));
  const std::string busy = rig.node_of(rig.submit({.gpus = 6}));
  const std::string idle = busy == "n1" ? "n2" : "n1";
  const auto free_gpus = [&] { return only_pool(rig).free.get(resource::gpu) / one_gpu; };
  CHECK(free_gpus() == 10);
  SECTION("a busy cordoned node is left out once") {
    rig.engine->cordon({{"c", busy}});
    CHECK(free_gpus() == 8);
  }
  SECTION("an idle one too") {
    rig.engine->cordon({{"c", idle}});
    CHECK(free_gpus() == 2);
  }
  SECTION("foreign pods that overfill one node take nothing from another") {
    rig.put_cluster({.name = "c", .nodes = nodes(2, 16, 8)},
                    {{busy, {.foreign_use = {{resource::gpu, 5 * one_gpu}}}}});
    CHECK(free_gpus() == 8);
    const Timeline::Step first = timeline_of(rig).steps.at(0);
    CHECK(first.running == 6 * one_gpu);
    CHECK(first.closed == 2 * one_gpu);
  }
  SECTION("what a reservation keeps idle is free, and is told apart") {
    rig.submit_gang({.gpus = 8}, 2);
    CHECK(free_gpus() == 10);
    CHECK(only_pool(rig).reserved.get(resource::gpu) == 10 * one_gpu);
  }
}

TEST_CASE("A survey of many nodes takes steps, and begins again under a new engine") {
  constexpr int count = 9000;
  Rig rig(nodes(count, 4));
  rig.submit({.cpus = 3}, 10);
  NodeSurvey survey{.kind = NodeSurvey::Kind::by_pool, .skip = count - 2, .page_size = 5};
  REQUIRE(!rig.engine->advance(survey, rig.now));
  Engine other(rig.config, 12345, rig.now);
  const ExecutorRecord record = rig.executors.at("c");
  other.refresh({&record, 1}, rig.now);
  REQUIRE(!other.advance(survey, rig.now));
  CHECK(finish_survey(rig, survey) > 2);
  CHECK(survey.total.nodes == count);
  CHECK(survey.total.idle_nodes == count - 10);
  CHECK(survey.total.free.get(resource::cpu) == (4 * count - 30) * 1000);
  CHECK(survey.nodes.size() == 2);
  CHECK(survey.groups.at(0).squares.empty());
}

TEST_CASE("The jobs in a window's way are found in steps, and a gang once") {
  Rig rig(nodes(2000, 2));
  Jobs running = rig.submit_gang({.cpus = 1}, 1000);
  std::ranges::copy(rig.submit({.cpus = 1}, 3000), std::back_inserter(running));
  rig.engine->put_window({.name = "all", .from = rig.now + 1h, .until = rig.now + 2h}, rig.now);
  WindowSurvey survey{.jobs_of = "all"};
  CHECK(finish_survey(rig, survey) > 1);
  Jobs found;
  for (const JobInTheWay& job : survey.jobs) found.push_back(job.id);
  std::ranges::sort(found);
  CHECK(found == running);
}

TEST_CASE("A survey of windows follows the edits that are made between its steps") {
  Rig rig(nodes(4000, 2));
  rig.submit({.cpus = 1}, 8000);
  MaintenanceWindow window{.name = "all", .from = rig.now + 1h, .until = rig.now + 2h};
  rig.engine->put_window(window, rig.now);
  WindowSurvey survey{.jobs_of = GENERATE("all", "late")};
  REQUIRE(!rig.engine->advance(survey, rig.now));
  window.name = survey.jobs_of;
  window.nodes = {{"c", "n7"}};
  rig.engine->put_window(window, rig.now);
  finish_survey(rig, survey);

  CHECK(survey.jobs.size() == 2);
  const auto standing = std::ranges::find(survey.windows, window.name,
                                          [](const auto& each) { return each.window.name; });
  REQUIRE(standing != survey.windows.end());
  CHECK(standing->nodes == 1);
  CHECK(standing->runs_in_the_way == 2);
}

TEST_CASE("A timeline has the starts that why gives, and never hands out more than there is") {
  Rig rig(nodes(4, 16, 8));
  for (int hours = 1; hours <= 4; ++hours) {
    rig.submit({.gpus = 8, .deadline = std::chrono::hours(hours)});
  }
  const Jobs gang = rig.submit_gang({.gpus = 8, .deadline = 1h}, 3);
  rig.submit({.gpus = 4, .deadline = 5h}, 300);
  const Timeline timeline = timeline_of(rig);

  REQUIRE(timeline.waiting.size() == Timeline::most_waiting);
  const Timeline::Waiting& first = timeline.waiting.front();
  CHECK(first.jobs.first == gang.front());
  CHECK(first.wait.estimated_start == rig.now + 3h);
  CHECK(first.ends == rig.now + 4h);
  CHECK(first.is_promise);
  CHECK(first.reserved_nodes == 3);
  std::uint64_t waiting = timeline.waiting_left_out;
  for (const Timeline::Waiting& row : timeline.waiting) {
    waiting += row.jobs.count;
    CHECK(row.wait.estimated_start == rig.why(row.jobs.first).estimated_start);
  }
  CHECK(waiting == 303);
  for (const Timeline::Step& step : timeline.steps) {
    CHECK(step.running + step.reserved + step.forecast + step.closed <= timeline.capacity);
  }
  REQUIRE(timeline.running.size() == 1);
  CHECK(timeline.running[0].first_end == rig.now + 1h);
  CHECK(timeline.running[0].last_end == rig.now + 4h);
}

TEST_CASE("A timeline shows a reservation for after a window as a promise") {
  Rig rig(nodes(1, 8));
  rig.engine->put_window({.name = "all", .from = rig.now + 1h, .until = rig.now + 2h}, rig.now);
  rig.submit({.cpus = 8, .deadline = 3h});
  const Timeline::Waiting row = timeline_of(rig).waiting.at(0);
  CHECK(row.wait.estimated_start == rig.now + 2h);
  CHECK(row.is_promise);
}

TEST_CASE("A timeline counts the runs that it does not list, and overlapping windows once") {
  Rig rig(nodes(130, 4));
  for (int gang = 0; gang < 120; ++gang) rig.submit_gang({.cpus = 2, .deadline = 1h}, 2);
  for (const auto& [name, from] : {std::pair("early", 2h), std::pair("late", 3h)}) {
    rig.engine->put_window({.name = name, .from = rig.now + from, .until = rig.now + from + 2h},
                           rig.now);
  }
  const Timeline timeline = timeline_of(rig);
  CHECK(timeline.running.size() == Timeline::most_running);
  CHECK(timeline.running_left_out == 40);
  CHECK(timeline.windows.size() == 2);
  REQUIRE(timeline.steps.size() == 4);
  CHECK(timeline.steps[0].running == 480'000);
  CHECK(timeline.steps[2].closed == timeline.capacity);
  CHECK(timeline.steps[3].at == rig.now + 5h);
  CHECK(timeline.steps[3].closed == 0);
}

}  // namespace
}  // namespace berth::rig
