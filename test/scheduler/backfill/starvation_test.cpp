#include "scheduler/support/dice.h"
#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

NodeShape node_of_model(std::string name, const std::string& model) {
  NodeShape shape = node(std::move(name), 64, 8);
  shape.labels["model"] = model;
  return shape;
}

Wish for_model(const std::string& model, Wish wish) {
  if (!model.empty())
    wish.refine = [=](SchedulingKey& key) { key.node_selector = {{"model", model}}; };
  return wish;
}

Wish with_licences(int licences, Wish wish) {
  wish.refine = [=](SchedulingKey& key) { key.request.set("licence", licences * 1000); };
  return wish;
}

TEST_CASE("Jobs that share no node have a reservation each") {
  Rig rig({node_of_model("n1", "a"), node_of_model("n2", "b")});
  rig.submit(for_model("a", {.gpus = 1, .deadline = 9h}));
  const JobId in_the_way = rig.submit(for_model("b", {.gpus = 1, .deadline = 1h}));
  const JobId large_a = rig.submit(for_model("a", {.gpus = 8}));
  const JobId large_b = rig.submit(for_model(GENERATE("b", ""), {.gpus = 8}));
  CHECK(rig.why(large_a).estimated_start == rig.now + 9h);
  CHECK(rig.why(large_b).summary.find("It should start by") != std::string::npos);

  // It ends in time for one reservation, and not for the other.
  const JobId later = rig.submit(for_model("b", {.gpus = 1, .deadline = 2h}));
  CHECK(rig.why(later).summary.find(to_text(large_b)) != std::string::npos);
  CHECK(rig.node_of(rig.submit({.gpus = 1, .deadline = 2h})) == "n1");
  rig.finish(in_the_way);
  CHECK(rig.runs(large_b));
}

TEST_CASE("A cap is reserved as room is") {
  Rig rig(nodes(4, 64, 8));
  const AmountCap cap{"nvidia.com/gpu", 8000};
  rig.put_queue(GENERATE_COPY(QueueSpec{.name = "q", .amount_caps = {cap}},
                              QueueSpec{.name = "q", .user_caps = {cap}}));
  const JobId in_the_way = rig.submit({.gpus = 4, .deadline = 1h});
  const JobId large = rig.submit({.gpus = 7, .deadline = 1h, .priority = 5});
  const JobId too_long = rig.submit({.gpus = 2, .deadline = 2h, .priority = 5});
  const JobId in_time = rig.submit({.gpus = 2, .deadline = 1h, .priority = 5});
  CHECK(rig.runs(in_time));
  rig.finish(in_time);
  CHECK(rig.runs(rig.submit({.gpus = 1, .deadline = 9h, .priority = 5})));
  rig.restart();
  CHECK(rig.why(too_long).summary.find(fmt::format(
            "kept for job {} of queue q; a job with a time limit of 1h", to_text(large))) !=
        std::string::npos);
  SECTION("and its job starts") {
    rig.finish(in_the_way);
    CHECK(rig.runs(large));
  }
  SECTION("until its job goes") {
    rig.cancel(large);
    CHECK(rig.runs(too_long));
  }
  SECTION("until its owner puts another first") {
    CHECK(rig.runs(rig.submit({.gpus = 2, .deadline = 9h, .priority = 1})));
  }
}

TEST_CASE("A licence is reserved against other queues") {
  Rig rig(nodes(4, 64), {.floating_resources = {{"licence", {{"a", 4000}}}}});
  const JobId in_the_way = rig.submit(with_licences(1, {.queue = "small", .deadline = 1h}));
  const JobId large = rig.submit(with_licences(4, {.queue = "large"}));
  CHECK(!rig.runs(rig.submit(with_licences(1, {.queue = "small", .deadline = 2h}))));
  rig.finish(in_the_way);
  CHECK(rig.runs(large));
}

TEST_CASE("What guarantees leave over is reserved, but only for a job that it could hold") {
  Rig rig(nodes(1, 16));
  rig.put_queue({.name = "owner", .guarantees = {{"cpu", 8000}}});
  const JobId too_large = rig.submit({.cpus = 9});
  const JobId in_the_way = rig.submit({.cpus = 1});
  REQUIRE(rig.runs(in_the_way));
  rig.cancel(too_large);
  const JobId large = rig.submit({.cpus = 8});
  CHECK(rig.why(rig.submit({.cpus = 1})).summary.find(to_text(large)) != std::string::npos);
  CHECK(rig.runs(rig.submit({.cpus = 4, .queue = "owner"})));
  rig.finish(in_the_way);
  CHECK(rig.runs(large));
}

TEST_CASE("A job whose nodes are closed is not told that a guarantee is in its way") {
  Rig rig(nodes(2, 8));
  rig.put_queue({.name = "owner", .guarantees = {{"cpu", 8000}}});
  const Jobs gang = rig.submit_gang({.cpus = 8}, 2);
  CHECK(rig.why(gang[0]).pools.at(0).code == "guarantee");
  rig.put_cluster({.name = "c", .nodes = nodes(2, 8)}, {{"n1", {.unschedulable = true}}});
  CHECK(rig.why(gang[0]).pools.at(0).code == "closed_nodes");
}

TEST_CASE("A job that fair share always passes over goes first once it is overdue") {
  SchedulingConfig config;
  config.starvation_timeout = GENERATE(3h, 0h);
  Rig rig(nodes(1, 8), config);
  for (int index = 0; index < 12; ++index) {
    rig.submit({.queue = fmt::format("q{}", index), .deadline = 1h}, 70);
  }
  const JobId large = rig.submit({.cpus = 8, .queue = "large", .deadline = 1h});
  int runs_passed = 0;
  for (; runs_passed < 60 && !rig.runs(large); ++runs_passed) {
    rig.wait(7min);
    rig.finish(rig.held.begin()->second.job);
  }
  if (config.starvation_timeout == 0h) {
    CHECK(!rig.runs(large));
  } else {
    CHECK(rig.run_of(large).leased_at - large.made_at() <= 5h);
  }
}

TEST_CASE("Reloads and restarts do not put off a job that is passed over") {
  const bool is_reload = GENERATE(true, false);
  SchedulingConfig config;
  config.starvation_timeout = 3h;
  Rig rig(nodes(1, 8), config);
  for (int index = 0; index < 12; ++index) {
    rig.submit({.queue = fmt::format("q{}", index), .deadline = 1h}, 70);
  }
  const JobId large = rig.submit({.cpus = 8, .queue = "large", .deadline = 1h});
  for (int runs_passed = 0; runs_passed < 60 && !rig.runs(large); ++runs_passed) {
    rig.wait(7min);
    // One restart comes before the job is overdue, and reloads also while it has its reservation.
    if (is_reload) rig.reload();
    if (!is_reload && runs_passed == 20) rig.restart();
    rig.finish(rig.held.begin()->second.job);
  }
  REQUIRE(rig.runs(large));
  CHECK(rig.run_of(large).leased_at - large.made_at() <= 5h);
}

// Each job waits at most for the timeout, and then for the runs in its way and in that of each job
// that is overdue before it or has a reservation, and for those jobs themselves.
TEST_CASE(
    "Under an endless stream of small jobs, every job that could ever run starts within a bound",
    "[property]") {
  constexpr Duration longest_run = 1h;
  constexpr Duration timeout = 3h;
  constexpr int queues = 3;
  constexpr Duration bound = timeout + 2 * (queues + 1) * longest_run;
  Duration longest_wait{0};
  for (const std::uint64_t seed : test::seeds(25)) {
    INFO("seed " << seed);
    property::Dice dice(seed);
    SchedulingConfig config{
        .floating_resources = {{"licence", {{"a", 4000}}}},
        .backfill_order = dice.pick({BackfillOrder::queue, BackfillOrder::shortest_first})};
    config.starvation_timeout = timeout;
    Rig rig({node_of_model("n1", "a"), node_of_model("n2", "b"), node_of_model("n3", "b")}, config);
    std::vector<QueueSpec> specs{{.name = "all"}};
    for (int index = 0; index < queues; ++index) {
      specs.push_back({.name = fmt::format("q{}", index),
                       .priority_factor = dice.pick({1.0, 1.0, 20.0}),
                       .parent = dice.pick({"", "all"})});
    }
    for (QueueSpec& queue : specs) {
      if (dice.one_in(3)) queue.amount_caps = {{"nvidia.com/gpu", 16'000}};
      if (dice.one_in(4)) queue.user_caps = {{"nvidia.com/gpu", 16'000}};
    }
    rig.put_queues(specs);
    const auto wish_of = [&](int gpus, int queue, int licences) {
      Wish wish{.gpus = gpus,
                .queue = fmt::format("q{}", queue),
                .deadline = dice.roll(2, 6) * longest_run / 6};
      return dice.one_in(4) ? with_licences(licences, wish)
                            : for_model(dice.pick({"", "a", "b"}), wish);
    };
    // For each queue its large job, and the small ones that it has had.
    std::map<int, JobId> large;
    std::map<int, Jobs> small;
    for (const Time start = rig.now; rig.now < start + 3h + bound; rig.wait(10min)) {
      for (int queue = 0; queue < queues; ++queue) {
        if (rig.now > start + queue * 1h && !large.contains(queue)) {
          Wish wish = wish_of(8, queue, 2);
          wish.priority = 0;
          large[queue] = dice.one_in(3) ? rig.submit_gang(wish, 2).front() : rig.submit(wish);
        }
        std::erase_if(small[queue], [&](JobId job) { return rig.state(job) != JobState::queued; });
        while (small[queue].size() < 4) {
          Wish wish = wish_of(dice.pick({1, 1, 2}), queue, 1);
          wish.priority = 1;
          if (const JobId job = rig.submit(wish); !rig.runs(job)) small[queue].push_back(job);
        }
      }
      for (const auto& [id, run] : std::map(rig.held)) {
        const std::chrono::seconds limit(rig.jobs.at(run.job).job.traits.deadline_seconds);
        if (run.leased_at + limit <= rig.now + 10min) rig.finish(run.job);
      }
      for (const auto& [queue, job] : large) {
        if (rig.state(job) != JobState::queued) continue;
        longest_wait = std::max(longest_wait, rig.now - job.made_at());
        if (longest_wait > bound) FAIL("starved: " << rig.why(job).summary);
      }
      const auto has_left_line = [&](const auto& entry) {
        return rig.state(entry.second) != JobState::queued;
      };
      if (large.size() == queues && std::ranges::all_of(large, has_left_line)) break;
    }
  }
  CHECK(longest_wait > longest_run);
}

}  // namespace
}  // namespace berth::rig
