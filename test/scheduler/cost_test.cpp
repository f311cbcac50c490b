// What rounds cost, in jobs, lanes and runs looked at rather than in time.

#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

// Each has a key of its own, since no two are in one namespace.
Jobs submit_unlike(Rig& rig, Wish wish, int count) {
  std::vector<std::pair<std::string, JobTraits>> queued;
  for (int number = 0; number < count; ++number) {
    wish.refine = [number](SchedulingKey& key) { key.pod_namespace = std::to_string(number); };
    queued.emplace_back(wish.queue, wish.traits());
  }
  return rig.submit_all(queued);
}

TEST_CASE("A round costs what changed, however many unlike jobs wait") {
  struct Scenario {
    std::string story;
    std::function<std::uint64_t(int waiting)> work;
  };
  const std::vector<Scenario> scenarios{
      {"a job ends, and the next takes its place",
       [](int waiting) {
         Rig rig(nodes(2, 4));
         const Jobs jobs = submit_unlike(rig, {}, waiting);
         const std::uint64_t work = rig.work_of([&] { rig.finish(jobs.front()); });
         CHECK(rig.runs(jobs[8]));
         return work;
       }},
      {"a job that fits passes those that wait for a GPU",
       [](int waiting) {
         Rig rig(nodes(2, 4, 1));
         submit_unlike(rig, {.gpus = 1}, waiting);
         return rig.work_of([&] { CHECK(rig.runs(rig.submit({}))); });
       }},
      {"room comes free that is reserved for a larger job",
       [](int waiting) {
         Rig rig(nodes(1, 4));
         const Jobs running = rig.submit({}, 4);
         rig.submit({.cpus = 4});
         const Jobs small = submit_unlike(rig, {}, waiting);
         const std::uint64_t work = rig.work_of([&] { rig.finish(running.front()); });
         CHECK(rig.count(small) == 0);
         return work;
       }},
      {"a job ends in a queue that is at its cap",
       [](int waiting) {
         Rig rig(nodes(2, 4));
         rig.put_queue({.name = "q", .amount_caps = {{"cpu", 2000}}});
         const Jobs jobs = submit_unlike(rig, {}, waiting);
         const std::uint64_t work = rig.work_of([&] { rig.finish(jobs.front()); });
         CHECK(rig.count(jobs) == 2);
         return work;
       }},
  };
  for (const Scenario& scenario : scenarios) {
    DYNAMIC_SECTION(scenario.story) {
      const std::uint64_t with_few = scenario.work(100);
      CHECK(with_few > 0);
      CHECK(scenario.work(10'000) <= 3 * with_few);
    }
  }
}

TEST_CASE("Jobs that each avoid a node do not look through all the others for a reservation") {
  const auto work_of_arrivals = [](int node_count) {
    Rig rig(nodes(node_count, 4));
    rig.submit({.cpus = 4, .deadline = 1h}, node_count);
    const auto submit_avoiding = [&](int number) {
      Wish wish{.cpus = 4, .deadline = 1h};
      wish.refine = [number](SchedulingKey& key) {
        const Expression other{"metadata.name", Operator::not_in, {"n" + std::to_string(number)}};
        key.affinity.emplace(1, AffinityTerm{.on_name = {other}});
      };
      return rig.submit(wish);
    };
    // The second has its reservation on the one node that the first leaves.
    submit_avoiding(1);
    CHECK(rig.why(submit_avoiding(2)).estimated_start == rig.now + 1h);
    return rig.work_of([&] {
      for (int number = 3; number < 20; ++number) submit_avoiding(number);
    });
  };
  CHECK(work_of_arrivals(3000) <= 2 * work_of_arrivals(100));
}

TEST_CASE("A round gives only so many verdicts, however many jobs arrive") {
  const auto work_before_small_job = [](int costly) {
    Rig rig(nodes(10, 4));
    std::vector<std::pair<std::string, JobTraits>> queued;
    for (int cpus = 5; cpus < costly; ++cpus) queued.emplace_back("a", Wish{.cpus = cpus}.traits());
    queued.emplace_back("b", Wish().traits());
    std::uint64_t work = 0;
    rig.observer = [&](const Changes& changes) {
      if (!changes.leases.empty()) work = rig.engine->work_done();
    };
    rig.submit_all(queued);
    return work;
  };
  const std::uint64_t behind_some = work_before_small_job(30'000);
  CHECK(behind_some > 0);
  CHECK(work_before_small_job(90'000) == behind_some);
}

TEST_CASE("A large cancel takes many small batches, and holds up no job behind it") {
  Rig rig(nodes(1, 1));
  const JobId running = rig.submit({});
  const Jobs doomed = rig.submit({}, 20'000);
  const JobId behind = rig.submit({});
  std::size_t cancelled = 0;
  std::size_t cancelled_by_lease = 0;
  rig.observer = [&](const Changes& changes) {
    const auto now = std::ranges::count(changes.events, EventKind::cancelled, &JobEvent::kind);
    CHECK(now <= 5000);
    cancelled += now;
    if (!changes.leases.empty()) cancelled_by_lease = cancelled;
  };
  rig.engine->cancel({.ids = doomed}, {}, rig.now);
  rig.finish(running);
  CHECK(rig.runs(behind));
  CHECK(cancelled == doomed.size());
  CHECK(cancelled_by_lease <= 5000);
}

}  // namespace
}  // namespace berth::rig
