#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

TEST_CASE("A stream of small jobs does not starve a large one") {
  const bool reservations = GENERATE(true, false);
  const Duration deadline = GENERATE(0s, 3600s);
  Rig rig(nodes(1, 8), {.reservations = reservations});
  Jobs small = rig.submit({.deadline = deadline}, 8);
  const JobId large = rig.submit({.cpus = 8});
  for (std::size_t ended = 0; ended < 8; ++ended) {
    rig.wait(1min);
    small.push_back(rig.submit({.deadline = deadline}));
    rig.finish(small[ended]);
  }
  CHECK(rig.runs(large) == reservations);
}

TEST_CASE("Others pass a reservation if they end in time, use spare room, or can be evicted") {
  Rig rig(nodes(1, 10));
  const JobId holder = rig.submit({.cpus = 4, .deadline = 1h});
  const JobId large = rig.submit({.cpus = 9});
  CHECK(rig.why(large).estimated_start == rig.now + 1h);
  CHECK(rig.why(large).summary ==
        "Waiting for pool a: needs 9 CPUs; the most free on one node is 6. It is first in line, "
        "and room is "
        "being reserved for it. It should start by 2030-01-01T01:00:00.000Z (in 1h), going by the "
        "time "
        "limits of running jobs.");

  const JobId too_long = rig.submit({.cpus = 2, .deadline = 61min});
  CHECK_THAT(rig.why(too_long).summary,
             ContainsSubstring("a time limit of 1h or less could pass, and this one has 1h1m"));
  const JobId in_time = rig.submit({.cpus = 2, .deadline = 1h});
  const JobId spare = rig.submit({.priority_class = preemptible});
  const JobId passer = rig.submit({.cpus = 3, .priority_class = preemptible});
  CHECK(rig.count({in_time, spare, passer}) == 3);

  rig.finish(holder);
  CHECK(rig.runs(passer));
  rig.finish(in_time);
  CHECK(rig.count({large, spare}) == 2);
  CHECK(rig.state(passer) == JobState::queued);
}

TEST_CASE("maxReservedFraction bounds the idle room, and the job keeps its reservation") {
  Rig rig(nodes(1, 8), {.max_reserved_fraction = 0.25});
  rig.submit({.deadline = 1h});
  const JobId large = rig.submit({.cpus = 8});
  CHECK(rig.count(rig.submit({}, 7)) == 5);
  CHECK_THAT(rig.why(large).summary, ContainsSubstring("room is being reserved for it"));
  CHECK(!rig.why(large).estimated_start);
}

}  // namespace
}  // namespace berth::rig
