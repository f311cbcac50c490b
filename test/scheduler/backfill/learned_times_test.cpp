#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

constexpr Duration fortnight = 336h;

SchedulingConfig using_learned_times(LearnedTimes use) {
  SchedulingConfig config;
  config.learned_times = use;
  return config;
}

Wish job_of(std::string owner, int cpus, std::string name = {}) {
  return {.cpus = cpus, .deadline = fortnight, .owner = std::move(owner), .name = std::move(name)};
}

// The pool must be idle.
void teach(Rig& rig, const Wish& wish, Duration length) {
  for (int runs = 0; runs < 20; ++runs) {
    const JobId job = rig.submit(wish);
    rig.wait(length);
    rig.finish(job);
  }
}

// By the forecast for a job that waits behind it. The pool must be one idle node of 8 CPUs.
Duration forecast_length(Rig& rig, const Wish& wish) {
  const JobId running = rig.submit(wish);
  const Jobs behind = rig.submit({.cpus = 8, .deadline = 1s, .owner = "nobody"}, 2);
  const Duration length = rig.why(behind[1]).estimated_start.value() - rig.now - 1s;
  for (const JobId job : {behind[1], behind[0], running}) rig.cancel(job);
  return length;
}

bool is_about(Duration found, Duration wanted) {
  return found > wanted * 9 / 10 && found < wanted * 11 / 10;
}

TEST_CASE("Lengths are learned for each user, and for each of their names") {
  Rig rig(nodes(1, 8));
  teach(rig, job_of("ann", 4, "train-1"), 2h);
  teach(rig, job_of("ann", 4, "evaluate-1"), 10min);
  CHECK(is_about(forecast_length(rig, job_of("ann", 4, "evaluate-22")), 10min));
  CHECK(forecast_length(rig, job_of("ann", 4, "train-22")) > 90min);
  CHECK(is_about(forecast_length(rig, job_of("ann", 4, "new")), 10min));
  CHECK(forecast_length(rig, job_of("bob", 4, "train-1")) == fortnight);
  CHECK(forecast_length(rig, {.deadline = 1min, .owner = "ann"}) == 1min);
}

TEST_CASE("Only runs that end by themselves teach, and a gang teaches once") {
  Rig rig(nodes(1, 8));
  const Wish wish = job_of("ann", 2);
  for (const ReportKind kind : {ReportKind::returned, ReportKind::preempted, ReportKind::stopped}) {
    const JobId job = rig.submit(wish);
    rig.wait(1min);
    rig.report(job, kind);
    rig.cancel(job);
  }
  CHECK(forecast_length(rig, wish) == fortnight);

  const Jobs gang = rig.submit_gang(wish, 4);
  const JobId alone = rig.submit(job_of("bob", 0));
  for (std::size_t member = 1; member < gang.size(); ++member) rig.finish(gang[member]);
  rig.wait(1h);
  rig.finish(gang[0]);
  rig.report(alone, ReportKind::failed);
  CHECK(forecast_length(rig, wish) < fortnight);
  CHECK(forecast_length(rig, wish) == forecast_length(rig, job_of("bob", 2)));
}

TEST_CASE("By default what was learned changes forecasts, but no promise and no decision") {
  const LearnedTimes use = GENERATE(LearnedTimes::for_forecasts, LearnedTimes::never);
  Rig rig(nodes(1, 8), using_learned_times(use));
  teach(rig, job_of("ann", 4), 1h);
  teach(rig, job_of("bob", 4), 1min);
  rig.submit(job_of("ann", 4));
  const JobId large = rig.submit({.cpus = 8, .deadline = 1h});
  const std::string summary = rig.why(large).summary;
  CHECK(rig.why(large).estimated_start == rig.now + fortnight);
  CHECK_THAT(summary, ContainsSubstring("It should start by"));
  CHECK((summary.find("the forecast is") != std::string::npos) == (use != LearnedTimes::never));
  rig.wait(1min);
  CHECK(!rig.runs(rig.submit(job_of("bob", 4))));
}

TEST_CASE("A job passes a reservation by its learned length, and runs on if that was wrong") {
  Rig rig(nodes(1, 8), using_learned_times(LearnedTimes::always));
  teach(rig, job_of("ann", 4), 1h);
  teach(rig, job_of("bob", 4), 10min);
  teach(rig, job_of("eve", 4), 2h);
  const JobId holder = rig.submit(job_of("ann", 4));
  const JobId large = rig.submit({.cpus = 8, .deadline = 1h});
  CHECK(is_about(rig.why(large).estimated_start.value() - rig.now, 1h));
  CHECK_THAT(rig.why(large).summary, ContainsSubstring("a forecast, not a promise"));

  const JobId too_long = rig.submit(job_of("eve", 4));
  CHECK_THAT(rig.why(too_long).summary, ContainsSubstring("going by earlier ones this takes 2h"));
  const JobId passer = rig.submit(job_of("bob", 4));
  rig.wait(3h);
  CHECK(rig.count({holder, passer}) == 2);
  CHECK(rig.why(large).estimated_start == rig.now + 3h);

  // The holder has outlived its guess, so there is time for a longer job.
  rig.finish(passer);
  CHECK(rig.runs(too_long));
}

TEST_CASE("Waiting jobs are guessed at anew when their kin end") {
  Rig rig(nodes(1, 8), using_learned_times(LearnedTimes::always));
  rig.submit({.cpus = 4, .deadline = 200h});
  const JobId first = rig.submit(job_of("ann", 4));
  rig.submit({.cpus = 8});
  const JobId second = rig.submit(job_of("ann", 4));
  rig.wait(1min);
  rig.finish(first);
  CHECK(rig.runs(second));
}

TEST_CASE("A reservation that has lasted for starvationTimeout is passed only by time limits") {
  SchedulingConfig config = using_learned_times(LearnedTimes::always);
  config.starvation_timeout = 2h;
  Rig rig(nodes(1, 8), config);
  teach(rig, job_of("ann", 1), 1min);
  rig.submit({.cpus = 4, .deadline = 10h});
  rig.submit({.cpus = 8});
  rig.wait(119min);
  CHECK(rig.runs(rig.submit(job_of("ann", 1))));
  rig.finish(rig.leases.back().run.job);
  rig.wait(1min);
  CHECK(!rig.runs(rig.submit(job_of("ann", 1))));
  CHECK(rig.runs(rig.submit({.deadline = 7h})));
}

TEST_CASE("The runs of users who have long had none are forgotten") {
  Rig rig(nodes(1, 8));
  const auto recall = [&](const std::string& owner) {
    rig.engine->recall(PastRun{.owner = owner, .length = 1h});
  };
  recall("ann");
  for (int user = 0; user < 40'000; ++user) {
    recall(std::to_string(user));
    if (user % 10'000 == 0) recall("bob");
  }
  CHECK(forecast_length(rig, job_of("ann", 1)) == fortnight);
  CHECK(forecast_length(rig, job_of("bob", 1)) < 10h);
}

}  // namespace
}  // namespace berth::rig
