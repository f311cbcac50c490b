#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

// No round or question of these loads may take longer, in the engine's own units of work.
constexpr std::uint64_t longest_step = 3'000'000;

using Request = std::vector<std::pair<std::string, JobTraits>>;

// Each asks for a byte more than the last.
Request unlike(Wish wish, int count) {
  Request request;
  for (Amount number = 0; number < count; ++number) {
    wish.refine = [number](SchedulingKey& key) { key.request.set("memory", gibibyte + number); };
    request.emplace_back(wish.queue, wish.traits());
  }
  return request;
}

std::vector<JobTraits> traits_of(const Request& request) {
  std::vector<JobTraits> jobs;
  for (const auto& [queue, traits] : request) jobs.push_back(traits);
  return jobs;
}

// Full, with a run that cannot be evicted on every node and seven that can.
Jobs fill_beside_services(Rig& rig, int nodes) {
  rig.submit({.cpus = 9, .queue = "services"}, nodes);
  return rig.submit(evictable("batch"), 7 * nodes);
}

TEST_CASE("A waiting gang of thousands of unlike members makes no round long") {
  Rig rig(nodes(2000, 4));
  rig.starts_runs = false;
  const Jobs running = rig.submit({.cpus = 4, .queue = "old", .deadline = 1h}, 2000);
  const auto gang = std::make_shared<const GangSpec>(GangSpec{"g", 1500});
  const Jobs members = rig.submit_all(unlike({.cpus = 4, .gang = gang}, 1500));
  CHECK(rig.why(members.front()).estimated_start == rig.now + 1h);
  CHECK(rig.work_of([&] { rig.finish(running.front()); }) < 50 * members.size());
  rig.cancel(members.front());
  CHECK(rig.count(members, JobState::cancelled) == 1500);
  CHECK(rig.work_of_longest_round < longest_step / 10);
}

TEST_CASE("Urgent jobs that no eviction can help cost nothing, and hold up none behind them") {
  Rig rig(nodes(100, 16));
  const Jobs batch = fill_beside_services(rig, 100);
  const Jobs hopeless = rig.submit_all(unlike({.cpus = 8, .priority_class = urgent}, 10'000));
  CHECK(rig.work_of([&] { rig.finish(batch.front()); }) < hopeless.size() / 2);
  CHECK(rig.runs(rig.submit({.cpus = 4, .priority_class = urgent})));
}

std::vector<NodeShape> racks_of_two(int racks = 200) {
  std::vector<NodeShape> shapes = nodes(2 * racks, 16);
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    shapes[index].labels = {{"rack", std::to_string(index / 2)}};
  }
  return shapes;
}

// With evictable runs, and the other with one that is not.
Jobs fill_one_node_of_each_rack(Rig& rig) {
  const int racks = static_cast<int>(rig.executors.at("c").shape->nodes.size() / 2);
  Request services;
  for (int rack = 0; rack < racks; ++rack) {
    const auto pin = [&](SchedulingKey& key) {
      key.node_selector = {{"rack", std::to_string(rack)}};
    };
    services.emplace_back("services", Wish{.cpus = 16, .refine = pin}.traits());
  }
  rig.submit_all(services);
  return rig.submit(evictable("batch", 2), 8 * racks);
}

Request pair_for_one_rack(int number) {
  const auto gang = std::make_shared<const GangSpec>(GangSpec{std::to_string(number), 2, "rack"});
  return {unlike({.cpus = 9, .priority_class = urgent, .gang = gang}, number).back(),
          {"q", Wish{.cpus = 10, .priority_class = urgent, .gang = gang}.traits()}};
}

TEST_CASE("A reserved job's costly search keeps nobody else from starting, nor the pool busy") {
  Rig rig(racks_of_two(2500));
  const Jobs batch = fill_one_node_of_each_rack(rig);
  const Jobs reserved = rig.submit_all(pair_for_one_rack(1));
  REQUIRE_THAT(rig.why(reserved[0]).summary, ContainsSubstring("room is being reserved"));
  CHECK(rig.count(rig.submit_gang({.cpus = 2, .priority_class = urgent}, 2)) == 2);
  CHECK(rig.count(rig.submit_gang({.cpus = 2, .queue = "other", .priority_class = urgent}, 2)) ==
        2);
}

TEST_CASE("Many gangs that fit start ahead of their queue's reserved job") {
  Rig rig(nodes(2000, 16));

  rig.submit({.cpus = 16, .deadline = 100h});
  rig.submit_gang({.cpus = 16, .priority = 5}, 2000);
  Request request;
  for (int number = 1; number <= 150; ++number) {
    const auto gang = std::make_shared<const GangSpec>(GangSpec{std::to_string(number), 100});
    request.insert(request.end(), 100, {"q", Wish{.deadline = number * 1s, .gang = gang}.traits()});
  }
  rig.starts_runs = false;
  const Jobs jobs = rig.submit_all(request);
  CHECK(rig.count(jobs, JobState::leased) >= 2500);
}

TEST_CASE("A question about a gang of many kinds costs its kinds plus the nodes") {
  std::vector<NodeShape> shapes = nodes(3000, 4);
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    shapes[index].labels = {{"host", shapes[index].name}, {"zone", index % 3 == 0 ? "x" : "y"}};
  }
  Rig rig(shapes);
  const auto gang = std::make_shared<const GangSpec>(GangSpec{"g", 1000});
  const auto ask = [&](const std::function<void(SchedulingKey&, int)>& refine) {
    std::vector<JobTraits> members;
    for (int number = 1; number <= 1000; ++number) {
      const auto own = [&](SchedulingKey& key) { refine(key, number); };
      members.push_back(Wish{.cpus = 4, .refine = own, .gang = gang}.traits());
    }
    PoolAssignment answer;
    const auto work =
        rig.work_of([&] { answer = rig.engine->assign_pools("", members, rig.now)[0]; });
    CHECK(work < (answer.pools.empty() ? longest_step * 2 / 3 : longest_step / 10));
    return answer;
  };
  const PoolAssignment in_one_zone = ask([](SchedulingKey& key, int number) {
    key.request.set("memory", gibibyte + number);
    key.node_selector = {{"zone", "x"}};
  });
  CHECK(in_one_zone.pools.size() == 1);
  const PoolAssignment pinned = ask([](SchedulingKey& key, int number) {
    key.node_selector = {{"host", fmt::format("n{}", number)}};
  });
  CHECK(pinned.pools.size() == 1);
  const PoolAssignment each_avoiding_one = ask([](SchedulingKey& key, int number) {
    key.affinity = {{.on_labels = {{"host", Operator::not_in, {fmt::format("n{}", number)}}}}};
  });
  CHECK(!each_avoiding_one.never);
  CHECK_THAT(each_avoiding_one.refusals.at(0).reason,
             ContainsSubstring("not known whether it fits"));
}

TEST_CASE("Searches that fail go on where they stopped, however often the pool changes") {
  // Each node that evictions could empty has room for either member but not for both, which only a
  // search finds out.
  Rig rig(racks_of_two(), {.reservations = GENERATE(false, true)});
  const Jobs batch = fill_one_node_of_each_rack(rig);
  Request request;
  for (int number = 100; number > 0; --number) {
    std::ranges::copy(pair_for_one_rack(number), std::back_inserter(request));
  }
  request.emplace_back(GENERATE("q", "other"), Wish{.cpus = 16, .priority_class = urgent}.traits());

  int rounds_until_start = 0;
  const std::size_t leases = rig.leases.size();
  rig.observer = [&](const Changes&) {
    if (rig.preemptions > 0) return;
    ++rounds_until_start;
    rig.engine->reprioritize({.ids = {batch.front()}}, rounds_until_start, {}, rig.now);
    rig.engine->put_queue({.name = "batch"}, rig.now);
  };
  CHECK(rig.runs(rig.submit_all(request).back()));
  CHECK(rig.leases.size() == leases + 1);
  CHECK(rounds_until_start < (request.back().first == "q" ? 100 : 2));
  CHECK(rig.work_of_longest_round < longest_step / 3);
}

TEST_CASE("No step of a question is long, whatever it asks") {
  Rig rig(nodes(500, 16));
  fill_beside_services(rig, 500);
  rig.put_queue({.name = "q"});
  const Wish wish = GENERATE(Wish{.cpus = 8, .priority_class = urgent}, Wish{.cpus = 17}, Wish());
  const std::vector<JobTraits> jobs = traits_of(unlike(wish, 30'000));
  const auto count_steps = [&](auto& question) {
    int steps = 0;
    for (bool is_done = false; !is_done; ++steps) {
      CHECK(rig.work_of([&] { is_done = rig.engine->advance(question, rig.now); }) <
            longest_step / 3);
    }
    return steps;
  };
  DryRun dry_run("q", jobs);
  PoolQuery query("q", jobs);
  CHECK(count_steps(dry_run) > 1);
  CHECK(count_steps(query) > 1);
  CHECK_THAT(dry_run.outcomes.back().reason, ContainsSubstring("CPU"));
  CHECK(query.answers.back().never == (wish.cpus == 17));
}

TEST_CASE("A change of one node costs waiting jobs no more than it could matter to them") {
  std::vector<NodeShape> shapes = nodes(100, 1);
  for (NodeShape& each : shapes) each.labels = {{"zone", "x"}};
  Rig rig(shapes);
  rig.submit({}, 100);
  Request request = unlike({}, 5000);
  request.emplace_back("q", Wish{.refine = [](SchedulingKey& key) {
                              key.node_selector = {{"zone", "x"}};
                            }}.traits());
  const Jobs waiting = rig.submit_all(request);
  const std::uint64_t verdicts = rig.engine->assigner_counters().cache_misses;
  const auto change = [&] { rig.put_cluster({.name = "c", .nodes = shapes}); };

  shapes[0].labels["heartbeat"] = "1";
  CHECK(rig.work_of(change) < 100);
  shapes.push_back({"new", "a", shapes[0].allocatable, {{"zone", "x"}}});
  change();
  CHECK(rig.node_of(waiting[0]) == "new");
  CHECK(rig.engine->assigner_counters().cache_misses == verdicts);
}

TEST_CASE("When all verdicts must be made again, that takes many short rounds, in line") {
  Rig rig(nodes(1, 1), {.key_cache_size = 10});
  rig.submit({});
  const Jobs waiting = rig.submit_all(unlike({}, 40'000));
  rig.engine->reprioritize({.ids = {waiting.back()}}, 1, {}, rig.now);
  rig.engine->reprioritize({.ids = {waiting.begin(), waiting.end() - 2}}, 2, {}, rig.now);
  rig.settle();
  rig.work_of_longest_round = 0;
  rig.put_cluster({.name = "d", .nodes = nodes(2, 1)});
  CHECK(rig.count({waiting.end() - 2, waiting.end()}) == 2);
  CHECK(rig.work_of_longest_round < longest_step / 10);
}

TEST_CASE("A job's labels leave other jobs' costs as they were, if they tell all nodes apart") {
  std::vector<NodeShape> shapes = nodes(2048, 4);
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    for (int bit = 0; bit < 11; ++bit) {
      shapes[index].labels[fmt::format("l{}", bit)] = std::to_string(index >> bit & 1);
    }
  }
  Rig rig(shapes);
  const std::uint64_t before = rig.work_of([&] { rig.submit({.cpus = 2}); });
  const Wish picky{.refine = [&](SchedulingKey& key) { key.node_selector = shapes[77].labels; }};
  const std::array jobs{picky.traits()};
  CHECK(rig.engine->assign_pools("q", jobs, rig.now).front().pools.size() == 1);
  CHECK(rig.engine->dry_run("q", jobs, rig.now).front().placement->address.node == "n78");
  CHECK(rig.node_of(rig.submit(picky)) == "n78");
  CHECK(rig.work_of([&] { rig.submit({.cpus = 3}); }) <= before);
}

TEST_CASE("A job's end costs no more than in proportion to the busy queues") {
  const auto work_of_ends = [](int queues) {
    Rig rig(nodes(queues * 5 / 16, 16));
    for (const int half : {0, 1}) {
      Request request;
      for (int index = half * queues / 2; index < (half + 1) * queues / 2; ++index) {
        const std::string name = std::to_string(index);
        rig.queues[name] = {.name = name, .priority_factor = 1.0 + index % 3};
        rig.engine->put_queue(rig.queues[name], rig.now);
        request.insert(request.end(), 6, {name, evictable(name, 1 + index % 3).traits()});
      }
      rig.submit_all(request);
    }
    return rig.work_of([&] {
      for (int ended = 0; ended < 10; ++ended) rig.finish(rig.held.begin()->second.job);
    });
  };
  CHECK(work_of_ends(800) <= 15 * work_of_ends(80));
}

}  // namespace
}  // namespace berth::rig
