#include "scheduler/support/teams.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

Wish by(std::string owner, Wish wish = {}) {
  wish.owner = std::move(owner);
  return wish;
}

TEST_CASE("A parent's cap and cordon hold for all below it, and why names the parent") {
  Rig rig(nodes(1, 16));
  QueueSpec lab{.name = "lab", .amount_caps = cpus(4)};
  rig.put_queues({lab, {.name = "x", .parent = "lab"}, {.name = "y", .parent = "lab"}});
  const Jobs x = rig.submit({.queue = "x"}, 3);
  const Jobs y = rig.submit({.queue = "y"}, 3);
  CHECK(counts(rig, {x, y}) == std::vector{3, 1});
  CHECK_THAT(rig.why(y.back()).summary,
             ContainsSubstring(
                 "queue lab (above y) is capped at 4 CPUs over all pools, with 4 CPUs in use"));
  CHECK(rig.state(rig.submit({.cpus = 5, .queue = "y"})) == JobState::rejected);
  CHECK(rig.state(rig.submit({.queue = "lab"})) == JobState::rejected);
  lab.cordoned = true;
  rig.put_queue(lab);
  rig.finish(x[0]);
  CHECK_THAT(rig.why(y.back()).summary, ContainsSubstring("`berth queue uncordon lab`"));
}

TEST_CASE("A queue that moves takes what it holds and has spent along") {
  Rig rig(nodes(1, 16));
  const std::vector<Budget> budget{{"cpu", 100, Period::month}};
  rig.put_queues({{.name = "old", .amount_caps = cpus(4), .budgets = budget},
                  {.name = "new", .amount_caps = cpus(6), .budgets = budget},
                  {.name = "stays", .parent = "old"},
                  {.name = "moves", .parent = "old"}});
  const std::vector<Jobs> jobs{rig.submit({.queue = "moves"}, 8),
                               rig.submit({.queue = "stays"}, 8)};
  rig.wait(1h);
  rig.put_queue({.name = "moves", .parent = "new"});
  CHECK(counts(rig, jobs) == std::vector{6, 4});
  CHECK(rig.standing("old").budgets.at(0).spent_hours == Approx(0).margin(1e-9));
  CHECK(rig.standing("new").budgets.at(0).spent_hours == Approx(4));
  // A parent and its child can swap places.
  rig.put_queues({{.name = "old", .parent = "new"}});
  rig.put_queues({{.name = "new", .parent = "old"}, {.name = "old"}});
  CHECK(rig.standing("old").running_jobs ==
        rig.standing("new").running_jobs + rig.standing("stays").running_jobs);
}

TEST_CASE(
    "Under a cap an urgent job displaces its own queue's lower work, and only as much as it must") {
  const bool is_pool_full = GENERATE(false, true);
  Rig rig(nodes(2, is_pool_full ? 4 : 16));
  rig.put_queue({.name = "q", .amount_caps = cpus(4)});
  const Jobs own = rig.submit(evictable("q"), 4);
  const Jobs other = rig.submit(evictable("other"), 4);
  const JobId pressing = rig.submit({.cpus = 2, .priority_class = urgent});
  CHECK(counts(rig, {{pressing}, own, other}) == std::vector{1, 2, 4});
  CHECK(rig.preemptions == 2);
  CHECK_THAT(rig.message(own.back()), ContainsSubstring("a cap of queue q was reached"));
  CHECK(rig.why(rig.submit({.cpus = 3, .priority_class = urgent})).pools.at(0).code == "cap");
  CHECK(rig.preemptions == 2);
}

TEST_CASE("A cap over all pools is freed in whichever pool, and by single jobs before a gang") {
  Rig rig({node("x", 16), node("y", 16, 0, "b")});
  rig.put_queue({.name = "q", .amount_caps = cpus(6)});
  Wish elsewhere = evictable("q");
  elsewhere.refine = [](SchedulingKey& key) { key.pools = {"b"}; };
  const Jobs singles = rig.submit(elsewhere, 2);
  rig.wait(1s);
  const Jobs gang = rig.submit_gang(elsewhere, 4);
  const JobId pressing =
      rig.submit({.cpus = 2, .priority_class = urgent, .refine = [](SchedulingKey& key) {
                    key.pools = {"a"};
                  }});
  CHECK(counts(rig, {{pressing}, singles, gang}) == std::vector{1, 0, 4});
}

TEST_CASE("Users of a queue take turns, whatever their numbers and priorities") {
  Rig rig(nodes(1, 1), {.reservations = GENERATE(false, true)});
  const Jobs flood = rig.submit(by("u"), 50);
  const Jobs few = rig.submit(by("v", {.priority = 9}), 3);
  rig.put_queue({.name = "q", .share_by_user = true});
  CHECK_THAT(rig.why(few[1]).summary,
             ContainsSubstring("behind 1 job of its owner in queue q, where users take turns."));
  std::string order;
  for (int ends = 0; ends < 8; ++ends) {
    const auto is_running = [&](JobId job) { return rig.runs(job); };
    const bool is_of_few = std::ranges::any_of(few, is_running);
    order += is_of_few ? 'v' : 'u';
    rig.finish(*std::ranges::find_if(is_of_few ? few : flood, is_running));
  }
  CHECK_THAT(order, ContainsSubstring("uvuvuv"));
}

TEST_CASE("A user's limit on a parent counts their jobs in all its queues, also after a restart") {
  Rig rig(nodes(1, 16));
  rig.put_queues({{.name = "lab", .user_caps = cpus(3)},
                  {.name = "x", .parent = "lab"},
                  {.name = "y", .parent = "lab"}});
  const Jobs x = rig.submit(by("u", {.queue = "x"}), 2);
  rig.restart();
  const Jobs y = rig.submit(by("u", {.queue = "y"}), 2);
  const Jobs colleague = rig.submit(by("v", {.queue = "y"}), 4);
  CHECK(counts(rig, {x, y, colleague}) == std::vector{2, 1, 3});
  CHECK_THAT(rig.why(y[1]).summary,
             ContainsSubstring("each user of queue lab (above y) is capped at 3 CPUs"));
}

TEST_CASE("Past use moves the surplus, fades, outlasts a restart and leaves a guarantee alone") {
  const int guarantee = GENERATE(0, 8);
  Rig rig(nodes(1, 20), {.usage_half_life = 1h});
  rig.put_queue({.name = "heavy", .guarantees = cpus(guarantee)});
  const Jobs earlier = rig.submit({.cpus = 20, .queue = "heavy"}, 1);
  rig.wait(20h);
  rig.finish(earlier[0]);
  const bool has_faded = GENERATE(false, true);
  if (has_faded) rig.wait(20h);
  if (GENERATE(false, true)) rig.restart();
  const std::vector<Jobs> jobs{rig.submit(evictable("heavy"), 20),
                               rig.submit(evictable("fresh"), 20)};
  // All of the pool against half by weight leaves a ninth of the weight.
  const double expected = guarantee + (20 - guarantee) * (has_faded ? 0.5 : 0.1);
  CHECK(std::abs(rig.count(jobs[0]) - expected) < 1.01);
  CHECK(rig.count(jobs[0]) >= guarantee);
  CHECK(rig.standing("heavy").pools.at(0).past_share == Approx(has_faded ? 0 : 1).margin(1e-4));
}

TEST_CASE("Past use orders the users of a queue") {
  Rig rig(nodes(1, 1), {.usage_half_life = 24h, .reservations = false});
  rig.put_queue({.name = "q", .share_by_user = true});
  const Jobs heavy = rig.submit(by("u"), 2);
  rig.wait(10h);
  const Jobs light = rig.submit(by("v"), 2);
  rig.finish(heavy[0]);
  rig.wait(1h);
  rig.finish(light[0]);
  CHECK(rig.runs(light[1]));
}

TEST_CASE("A spent budget starts nothing new and ends nothing, until it renews") {
  // The rig begins on Tuesday, 1 January.
  const auto [period, renewal] =
      GENERATE(std::pair(Period::day, "2030-01-02"), std::pair(Period::week, "2030-01-07"),
               std::pair(Period::month, "2030-02-01"));
  Rig rig(nodes(1, 64, 8));
  rig.put_queues({{.name = "lab", .budgets = {{"nvidia.com/gpu", 10, period}}},
                  {.name = "q", .parent = "lab"}});
  const JobId first = rig.submit({.gpus = 2});
  rig.wait(2h);
  rig.finish(first);
  const JobId second = rig.submit({.gpus = 4});
  rig.wait(2h);
  if (GENERATE(false, true)) rig.restart();
  CHECK(rig.standing("q").budgets.at(0).spent_hours == Approx(12));
  const JobId third = rig.submit({.gpus = 1});
  CHECK(rig.runs(second));
  CHECK(rig.runs(rig.submit({})));
  CHECK(rig.why(third).pools.at(0).code == "budget");
  CHECK_THAT(rig.why(third).summary,
             ContainsSubstring(fmt::format("queue lab (above q) has spent its budget of 10 GPU "
                                           "hours a {}, which renews at {}T00:00:00",
                                           to_text(period), renewal)));
  rig.finish(second);
  rig.wait(end_of(period, rig.now) - rig.now - 1s);
  CHECK_FALSE(rig.runs(third));
  rig.wait(1s);
  CHECK(rig.runs(third));
}

TEST_CASE("The room of a job that ends goes to a queue under its share, and nobody is evicted") {
  Rig rig(nodes(2, 5));
  rig.engine->cordon({{"c", ""}});
  std::vector<Jobs> jobs;
  for (const char* queue : {"x", "y", "z"}) jobs.push_back(rig.submit(evictable(queue), 40));
  rig.engine->uncordon({"c", ""});
  rig.settle();
  for (std::size_t end = 0; end < 30; ++end) {
    rig.finish(
        *std::ranges::find_if(jobs[end * 7 % 5 % 3], [&](JobId job) { return rig.runs(job); }));
  }
  CHECK(rig.preemptions == 0);
}

TEST_CASE("Urgent jobs under a cap evict rather than take what is reserved of it") {
  Rig rig(nodes(2, 8));
  rig.put_queue({.name = "q", .amount_caps = cpus(8)});
  rig.submit({.cpus = 5, .queue = "other", .deadline = 1h}, 2);
  const Jobs low = rig.submit(evictable("q"), 4);
  const JobId reserved = rig.submit({.cpus = 4, .priority_class = urgent_preemptible});
  REQUIRE_FALSE(rig.runs(reserved));
  CHECK(rig.runs(rig.submit({.priority_class = urgent_preemptible, .deadline = 1min})));
  CHECK(rig.count(low) == 3);
}

TEST_CASE("A queue gives up its reservation as its budget runs out") {
  Rig rig(nodes(1, 4));
  rig.put_queue({.name = "q", .budgets = {{"cpu", 2, Period::month}}});
  rig.submit({.cpus = 2, .deadline = 5h});
  rig.submit({.cpus = 4});
  const JobId other = rig.submit({.cpus = 2, .queue = "other"});
  REQUIRE_FALSE(rig.runs(other));
  rig.wait(61min);
  CHECK(rig.runs(other));
}

}  // namespace
}  // namespace berth::rig
