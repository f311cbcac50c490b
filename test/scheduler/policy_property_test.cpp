#include "scheduler/support/busy_site.h"

namespace berth::property {
namespace {

TEST_CASE("Nothing is overfilled, split, preempted in vain or left without a true reason",
          "[property]") {
  std::map<std::string, int> reasons;
  int preemptions = 0;
  std::vector<std::uint64_t> all_seeds = seeds(60);
  // A job that a reserved cap holds up in one pool gets a reservation in another.
  all_seeds.push_back(340);
  for (const std::uint64_t seed : all_seeds) {
    INFO("seed " << seed);
    Dice dice(seed);
    BusySite site(dice,
                  {"armada-default", rig::preemptible, rig::preemptible, rig::urgent,
                   rig::urgent_preemptible},
                  3);
    for (int step = 0; step < 50; ++step) {
      INFO("step " << step);
      const int choice = dice.roll(0, 9);
      choice < 5 ? site.submit() : choice < 9 ? site.end_a_run() : site.disturb();
      site.check_rest();
      if (step % 5 == 4) site.check_reasons();
    }
    preemptions += site.rig.preemptions;
    for (const auto& [code, count] : site.reasons) reasons[code] += count;
  }
  CHECK(preemptions > 100);
  for (const char* code : {"no_fit", "cap", "closed_nodes", "room", "reservation"})
    CHECK(reasons[code] > 0);
}

TEST_CASE("A reserved job starts by its estimate if deadlines hold and nothing more urgent comes",
          "[property]") {
  int kept = 0;
  for (const std::uint64_t seed : seeds(60)) {
    INFO("seed " << seed);
    Dice dice(seed);
    // Among several queues, fair share makes a preemptible job the more urgent at times.
    const bool is_alone = dice.one_in(2);
    BusySite site(dice, {"armada-default", is_alone ? rig::preemptible : "armada-resilient"},
                  is_alone ? 1 : 3);
    site.has_priorities = false;
    std::map<JobId, Time> promises;
    for (int step = 0; step < 60; ++step) {
      dice.one_in(2) ? site.submit() : site.end_a_run();
      for (const JobId job : site.in_state(JobState::queued)) {
        const Explanation why = site.rig.why(job);
        if (why.summary.find("It should start by") != std::string::npos)
          promises.try_emplace(job, *why.estimated_start);
      }
      std::erase_if(promises, [&](const auto& promise) {
        if (site.rig.state(promise.first) != JobState::queued) return ++kept > 0;
        if (site.rig.now > promise.second) FAIL("late: " << site.rig.why(promise.first).summary);
        return false;
      });
    }
  }
  CHECK(kept > 100);
}

const std::vector<std::string> mixed_classes{
    "armada-default", rig::preemptible,        rig::preemptible,       rig::preemptible,
    rig::urgent,      rig::urgent_preemptible, rig::urgent_preemptible};

SchedulingConfig random_policy(Dice& dice) {
  SchedulingConfig config{
      .protected_fraction_of_fair_share = dice.pick({0.0, 0.25, 0.5, 0.5, 0.9, 1.0, 1.0, 1.5}),
      .reservations = !dice.one_in(4),
      .max_reserved_fraction = dice.pick({1.0, 1.0, 1.0, 0.25}),
      .backfill_order = dice.pick({BackfillOrder::queue, BackfillOrder::shortest_first})};
  if (dice.one_in(2)) {
    config.pools = {{.name = "a", .away_pools = {"b"}}, {.name = "b"}, {.name = "c"}};
    config.pools[0].disable_urgency_scheduling = dice.one_in(5);
  }
  return config;
}

TEST_CASE(
    "Under any policy a pool comes to rest, leaves no job waiting that could start, and does "
    "what a dry run said",
    "[property][rest]") {
  std::map<std::string, int> seen;
  std::vector<std::uint64_t> all_seeds = seeds(120);
  // In these the nodes are regrouped while one withholds room or is in debt, which is rare.
  all_seeds.insert(all_seeds.end(), {8156, 10078, 13809, 19335});
  // In these a reservation loses its room, or its part of a cap.
  all_seeds.insert(all_seeds.end(), {22272, 51935});
  for (const std::uint64_t seed : all_seeds) {
    INFO("seed " << seed);
    Dice dice(seed);
    BusySite site(dice, mixed_classes, dice.roll(2, 4), random_policy(dice));
    site.rig.stops_at_once = dice.one_in(2);
    for (int step = 0; step < 24; ++step) {
      INFO("step " << step);
      const int choice = dice.roll(0, 9);
      if (choice < 4) site.submit();
      if (choice >= 4 && choice < 8) site.submit_after_dry_run();
      if (choice >= 8) site.end_a_run();
      if (dice.one_in(2)) site.let_victims_stop();
      site.check_rest();
    }
    site.let_victims_stop();
    site.check_reasons();
    seen["preemptions"] += site.rig.preemptions;
    seen["guests"] += site.count_guests();
    for (const auto& [what, count] : site.foreseen) seen[what] += count;
  }
  for (const char* what : {"preemptions", "guests", "starts", "waits", "victims", "rejections"}) {
    INFO(what);
    CHECK(seen[what] > 0);
  }
}

TEST_CASE("Questions change no decision", "[property]") {
  for (const std::uint64_t seed : seeds(40)) {
    INFO("seed " << seed);
    const auto history = [&](bool is_asked) {
      Dice dice(seed);
      Dice for_questions(~seed);
      BusySite site(dice, mixed_classes, 3, random_policy(dice));
      site.rig.stops_at_once = dice.one_in(2);
      for (int step = 0; step < 30; ++step) {
        dice.one_in(4) ? site.end_a_run() : site.submit();
        if (is_asked) site.ask_questions(for_questions);
        if (dice.one_in(2)) site.let_victims_stop();
      }
      std::vector<std::string> leases;
      for (const Lease& lease : site.rig.leases) {
        leases.push_back(
            fmt::format("{} {}", to_text(lease.run.job), lease.run.placement->address.node));
      }
      return leases;
    };
    REQUIRE(history(true) == history(false));
  }
}

}  // namespace
}  // namespace berth::property
