#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

TEST_CASE("Jobs further back get an estimate where time limits give one, and are told where not") {
  Rig rig(nodes(1, 8, 8));
  rig.submit({.gpus = 5, .deadline = 1h});
  const Jobs waiting = rig.submit({.gpus = 8, .deadline = 2h}, 2);
  rig.submit({.gpus = 8});
  const JobId last = rig.submit({.gpus = 8});
  CHECK_THAT(rig.why(waiting[0]).summary,
             ContainsSubstring("needs 8 GPUs; the most free on one node is 3"));
  CHECK(rig.why(waiting[1]).estimated_start == rig.now + 3h);
  CHECK_THAT(rig.why(last).summary,
             ContainsSubstring("no start estimate: jobs in its way have no time limit"));
}

TEST_CASE("All who ask why share one forecast, until the pool changes") {
  Rig rig(nodes(500, 4));
  // Their early ends say nothing of the others' lengths.
  const Jobs running = rig.submit({.cpus = 4, .deadline = 1h, .owner = "quick"}, 500);
  const Jobs waiting = rig.submit({.cpus = 4, .deadline = 1h}, 200);
  const std::uint64_t first = rig.work_of([&] { CHECK(rig.why(waiting[199]).estimated_start); });
  const std::uint64_t others = rig.work_of([&] {
    for (int index = 1; index <= 40; ++index) {
      CHECK(rig.why(waiting[index]).estimated_start == rig.now + 1h);
    }
  });
  CHECK(others < first / 4);
  CHECK(rig.engine->next_wakeup() > rig.now);

  rig.wait(2s);
  for (const JobId job : running) rig.finish(job);
  const Jobs later = rig.submit({.cpus = 4, .deadline = 1h}, 302);
  CHECK(rig.why(later[301]).estimated_start == rig.now + 1h);
}

}  // namespace
}  // namespace berth::rig
