// The time for which a server is frozen must not count against its executors.

#include "os/log.h"
#include "simulation/cluster.h"
#include "simulation/users.h"
#include "support/catch.h"

namespace berth::simulation {
namespace {

// One server, and one cluster whose runs do not end.
class BusyLeader {
 public:
  static constexpr Duration grace = 150s;

  explicit BusyLeader(std::uint64_t seed) : timeline(seed) {
    log::configure(log::Level::off, log::Format::text);
    config.scheduling.lease_timeout = grace;
    Users::define_queues(database.catalog);
    replicas.emplace_back(timeline, database, config).start();
    cluster.shortest_run = 24h;
    cluster.start_executor();
    users.submit_something(Users::Ties::none);
    pass(30s);
  }

  void pass(Duration time) {
    bool has_passed = false;
    timeline.after(time, [&] { has_passed = true; });
    while (!has_passed) timeline.step();
  }

  [[nodiscard]] std::set<RunState> run_states() const {
    std::set<RunState> states;
    for (const auto& [id, run] : database.history.runs) states.insert(run.state);
    return states;
  }

  spec::Config config;
  Timeline timeline;
  Database database{timeline, config.leader_lease};
  std::deque<Replica> replicas;
  Cluster cluster{timeline, database.history, replicas, "east"};
  Users users{timeline, database.history, replicas};
};

TEST_CASE("A leader loses no run, whichever step it freezes after") {
  // A round, its commit, the replies and a refresh are a step each, so these cover every gap.
  for (int steps = 1; steps <= 12; ++steps) {
    INFO("frozen after " << steps << " steps");
    BusyLeader leader(steps);
    REQUIRE(leader.run_states() == std::set{RunState::running});

    // A heartbeat that waited for the thaw would hide the fault, so the executor is silent from
    // before the freeze until well after it.
    const Duration freeze = 2 * BusyLeader::grace;
    leader.cluster.partition(freeze + 1min);
    leader.replicas.front().freeze_after_steps(steps, freeze);
    leader.pass(freeze + 2 * BusyLeader::grace);

    CHECK(leader.run_states() == std::set{RunState::running});
    CHECK(leader.database.terms() == 2);
    CHECK(leader.timeline.breach().empty());
  }
}

}  // namespace
}  // namespace berth::simulation
