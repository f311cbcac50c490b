#include "scheduler/support/dice.h"
#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

SchedulingConfig cheapest_first(Duration max_overtaking = 48h) {
  SchedulingConfig config;
  config.job_order = JobOrder::cheapest_first;
  config.max_overtaking = max_overtaking;
  return config;
}

TEST_CASE("Cheap jobs go first, but not before classes, promotions and priorities") {
  Rig rig(nodes(1, 8), cheapest_first());
  rig.submit({.cpus = 8, .priority_class = urgent, .deadline = 1h});
  const JobId dear = rig.submit({.cpus = 8, .deadline = 10h, .priority = 1});
  const JobId narrow = rig.submit({.cpus = 1, .deadline = 10h, .priority = 1});
  const Jobs brief = rig.submit({.cpus = 8, .deadline = 1min, .priority = 1}, 2);
  const JobId preferred = rig.submit({.cpus = 8, .deadline = 20h});
  const JobId promoted =
      rig.submit({.cpus = 8, .deadline = 30h, .priority = 1, .extras = {.promotion = 1}});
  const JobId classy = rig.submit({.cpus = 8, .priority_class = urgent, .deadline = 40h});
  CHECK(rig.engine->head_of_queue("q", 10) ==
        Jobs{classy, promoted, preferred, brief[0], brief[1], narrow, dear});
  CHECK_THAT(rig.why(narrow).summary, ContainsSubstring("behind 5 jobs"));

  rig.restart();
  CHECK(rig.engine->head_of_queue("q", 10) ==
        Jobs{classy, promoted, preferred, brief[0], brief[1], narrow, dear});
}

TEST_CASE("A newcomer takes a young reservation, whose time is therefore only a forecast") {
  Rig rig(nodes(1, 8), cheapest_first());
  const JobId holder = rig.submit({.cpus = 4, .deadline = 1h, .owner = "another"});
  const JobId dear = rig.submit({.cpus = 8, .deadline = 10h});
  CHECK(rig.why(dear).estimated_start == rig.now + 1h);
  CHECK_THAT(rig.why(dear).summary,
             ContainsSubstring("That is a forecast") && !ContainsSubstring("should start by"));

  const Wish cheap{.cpus = 2, .deadline = 2h};
  CHECK(rig.engine->dry_run("q", std::vector{cheap.traits()}, rig.now).at(0).placement);
  CHECK_THAT(rig.why(dear).summary, ContainsSubstring("room is being reserved for it"));
  CHECK(rig.runs(rig.submit(cheap)));
  rig.finish(holder);
  CHECK(rig.why(dear).estimated_start == rig.now + 2h);
}

TEST_CASE("A job that has waited for half of maxOvertaking keeps its reservation and its promise") {
  Rig rig(nodes(1, 8), cheapest_first(4h));
  const JobId holder = rig.submit({.cpus = 4, .deadline = 130min});
  const JobId dear = rig.submit({.cpus = 8, .deadline = 100h});
  rig.wait(2h);
  const JobId cheap = rig.submit({.deadline = 11min});
  CHECK(rig.engine->head_of_queue("q", 2) == Jobs{cheap, dear});
  CHECK_THAT(rig.why(dear).summary, ContainsSubstring("It should start by"));
  rig.finish(holder);
  CHECK(rig.runs(dear));
}

TEST_CASE("What a run teaches moves a long line at no more cost than a short one") {
  const auto work_with = [](int count) {
    SchedulingConfig config = cheapest_first();
    config.learned_times = LearnedTimes::always;
    Rig rig(nodes(1, 1), config);
    const JobId first = rig.submit({.deadline = 10h});
    std::vector<std::pair<std::string, JobTraits>> queued;
    for (int index = 0; index < count; ++index) {
      // Half of them in one lane, and each of the others in its own.
      queued.emplace_back("q", Wish{.deadline = 10h + index % 2 * index * 1s}.traits());
    }
    rig.submit_all(queued);
    rig.wait(1min);
    return rig.work_of([&] { rig.finish(first); });
  };
  CHECK(work_with(20'000) < 2 * work_with(1000));
}

// The large job is passed for maxOvertaking, waits for the few jobs that are then ahead of it, and
// has its reservation for starvationTimeout. One more limit ends the runs that had been guessed at,
// and another those that came meanwhile.
TEST_CASE("Neither cheap jobs nor wrong guesses keep a large job waiting beyond a bound",
          "[property]") {
  constexpr Duration longest_run = 2h;
  constexpr Duration overtaking = 4h;
  constexpr Duration timeout = 3h;
  constexpr Duration bound = overtaking + timeout + 4 * longest_run;
  Duration longest_wait{0};
  for (const std::uint64_t seed : test::seeds(20)) {
    INFO("seed " << seed);
    property::Dice dice(seed);
    SchedulingConfig config = cheapest_first(overtaking);
    config.starvation_timeout = timeout;
    config.learned_times = dice.pick({LearnedTimes::always, LearnedTimes::for_forecasts});
    config.backfill_order = dice.pick({BackfillOrder::queue, BackfillOrder::shortest_first});
    Rig rig(nodes(3, 8), config);
    std::map<JobId, Duration> lengths;
    Jobs waiting;
    std::optional<JobId> large;
    for (const Time start = rig.now; !large || !rig.runs(*large); rig.wait(10min)) {
      if (!large && rig.now >= start + 1h) {
        large =
            rig.submit_gang({.cpus = 8, .deadline = longest_run, .owner = "large"}, dice.roll(2, 3))
                .front();
      }
      std::erase_if(waiting, [&](JobId job) { return rig.state(job) != JobState::queued; });
      while (waiting.size() < 4) {
        const JobId job = rig.submit({.cpus = dice.pick({1, 1, 2}),
                                      .deadline = longest_run,
                                      .owner = dice.pick({"ann", "bob"})});
        // Most teach that such jobs are short, and the rest prove that wrong.
        lengths[job] = dice.one_in(4) ? longest_run - 10min : Duration(10min);
        if (!rig.runs(job)) waiting.push_back(job);
      }
      for (const auto& [id, run] : std::map(rig.held)) {
        const auto length = lengths.find(run.job);
        if (length != lengths.end() && run.leased_at + length->second <= rig.now) {
          rig.finish(run.job);
        }
      }
      if (large) longest_wait = std::max(longest_wait, rig.now - large->made_at());
      if (longest_wait > bound) FAIL("starved: " << rig.why(*large).summary);
    }
    CHECK(rig.preemptions == 0);
  }
  CHECK(longest_wait > overtaking / 2);
}

}  // namespace
}  // namespace berth::rig
