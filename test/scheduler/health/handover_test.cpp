#include "scheduler/health/farm.h"
#include "support/catch.h"

// What a reload and a restart keep of the nodes' health.

namespace berth::rig {
namespace {

void load_again(Rig& rig, bool is_reload) { is_reload ? rig.reload() : rig.restart(); }

TEST_CASE("A node's pause, its trial and its next pause outlast a reload and a restart") {
  const bool is_reload = GENERATE(true, false);
  CAPTURE(is_reload);
  Farm farm(nodes(4, 4));
  farm.break_nodes({"n1"}, 3min);
  const Jobs jobs = farm.submit({}, 600);
  farm.play(1min);
  const int failed = farm.count(jobs, JobState::failed);
  const Sickness before = farm.sickness("n1").value();
  const Time trial = before.trial_at.value();

  load_again(farm, is_reload);
  CHECK(farm.sickness("n1").value().trial_at == trial);
  CHECK(farm.sickness("n1").value().reason == before.reason);
  farm.play(trial - farm.now - 1s);
  CHECK(farm.count(jobs, JobState::failed) == failed);

  farm.wait(1s);
  load_again(farm, is_reload);
  CHECK(farm.is("n1", Sickness::Treatment::on_trial));
  farm.play(1min);
  CHECK(farm.count(jobs, JobState::failed) == failed + 1);
  const Time next = farm.sickness("n1").value().trial_at.value();
  CHECK(std::chrono::floor<std::chrono::minutes>(next - trial) == 20min);
}

TEST_CASE("An outage does not use up a trial") {
  Farm farm(nodes(4, 4));
  farm.break_nodes({"n1"}, 1min);
  farm.submit({}, 40);
  farm.play(GENERATE(5min, 11min));
  farm.now += 5h;
  farm.restart();
  CHECK(farm.is("n1", Sickness::Treatment::on_trial));
}

TEST_CASE("A reload keeps the failures that have yet to make a node sick") {
  const bool as_array = GENERATE(true, false);
  const auto play = [&](bool reloads) {
    Farm farm(nodes(4, 1));
    // These leave the two engines with different numbers for users, arrays and nodes.
    farm.put_cluster({.name = "z", .nodes = nodes(1, 1)});
    farm.remove_cluster("z");
    farm.fate = [](JobId, const std::string&) { return Farm::success(1s); };
    farm.submit_array({.owner = "earlier"}, "1-2");
    const Wish wish{.owner = "ann"};
    const Jobs jobs =
        as_array ? farm.tasks(farm.submit_array(wish, "1-200")) : farm.submit(wish, 200);
    farm.play(2s);
    farm.fate = [](JobId, const std::string& node) {
      return node == "n2" ? Farm::failure(3s) : Farm::success(2s);
    };
    for (int step = 0; step < 12; ++step) {
      farm.play(4s);
      if (reloads) farm.reload();
    }
    CHECK(farm.is("n2", Sickness::Treatment::set_aside));
    return farm.count(jobs, JobState::failed);
  };
  CHECK(play(true) == play(false));
}

TEST_CASE("The evidence of an array that has ended outlasts any number of reloads") {
  Farm farm(nodes(4, 2));
  farm.break_nodes({"n4"}, 1s);
  farm.play_out(farm.tasks(farm.submit_array({}, "1-40")));
  for (int reloads = 0; reloads < 3; ++reloads) farm.reload();
  CHECK(farm.is("n4", Sickness::Treatment::set_aside));
}

TEST_CASE("A node that is set aside heeds the new settings") {
  const bool is_reload = GENERATE(true, false);
  Farm farm(nodes(4, 2));
  farm.break_nodes({"n4"}, 1h);
  farm.submit({}, 40);
  farm.play(2min);
  REQUIRE(farm.is("n4", Sickness::Treatment::set_aside));
  SECTION("a shorter longest pause") {
    farm.config.node_health.pause = farm.config.node_health.max_pause = 1min;
    load_again(farm, is_reload);
    CHECK(farm.is("n4", Sickness::Treatment::on_trial));
  }
  SECTION("no node to spare") {
    farm.config.node_health.max_fraction = 0;
    load_again(farm, is_reload);
    CHECK(farm.is("n4", Sickness::Treatment::left_in_use));
  }
  SECTION("failures that no longer count") {
    farm.config.node_health.failures = 0;
    load_again(farm, is_reload);
    CHECK(!farm.sickness("n4"));
    CHECK(farm.stored_health.empty());
  }
}

TEST_CASE("Lifting a cordon forgives nothing, and what is overlooked stays so") {
  Farm farm(nodes(4, 1));
  farm.put_cluster({.name = "c", .nodes = nodes(4, 1)},
                   {{"n1", {.problems = {{"GPUMissing", "7 of 8"}}}}});
  farm.engine->cordon({{"c", "n1"}});
  farm.engine->uncordon({"c", "n1"});
  CHECK(farm.sickness("n1"));
  farm.engine->forgive({"c", "n1"});
  farm.settle();
  load_again(farm, GENERATE(true, false));
  CHECK(!farm.sickness("n1"));
}

}  // namespace
}  // namespace berth::rig
