// The commit loop, step by step, while the database keeps it waiting.

#include "server/core/commit_loop.h"
#include "os/log.h"
#include "server/executors/reported_cluster.h"
#include "simulation/database.h"
#include "support/catch.h"

namespace berth::simulation {
namespace {

class SteppedServer {
 public:
  SteppedServer(Database& database, const Timeline& timeline)
      : loop({.connect = [&database] { return database.connect(); },
              .now = [&timeline] { return timeline.now(); },
              .ticks = [this] { return ticks; }},
             config) {
    log::configure(log::Level::off, log::Format::text);
    loop.observe({.committed = [this](const store::Batch&) { told.emplace_back("leases"); },
                  .scheduled = [](auto) {},
                  .stored = [] {},
                  .commit_failed = [] {},
                  .role_changed = [](bool) {},
                  .stood_by = [] {}});
  }

  void take_steps(int steps = 10) {
    for (; steps > 0; --steps) loop.step();
  }

  void report_a_cluster(const server::Waiter& then) {
    v1::Hello hello;
    hello.set_name("east");
    REQUIRE(server::ReportedCluster::from(hello).value().store(loop, then));
  }

  const spec::Config config;
  Duration ticks{0};
  server::CommitLoop loop;
  std::vector<std::string> told;
};

TEST_CASE("Replies and leases leave before the executors are read again") {
  Timeline timeline(1);
  Database database(timeline, spec::Config().leader_lease);
  SteppedServer leader(database, timeline);
  leader.take_steps();
  database.during_call = [&](std::string_view call) { leader.told.emplace_back(call); };

  // The executor's next message is compared with what the ledger has, so it does need the read.
  leader.report_a_cluster([&](const auto&) {
    CHECK(leader.loop.peek([](server::Ledger& ledger, Time) -> Result<bool> {
      return ledger.executor("east") != nullptr;
    }) == true);
    leader.told.emplace_back("the executor");
  });
  REQUIRE(leader.loop.change([&](server::Ledger& ledger, Time) {
    ledger.after_commit([&](const auto&) { leader.told.emplace_back("a reply"); });
    return Status();
  }));
  leader.take_steps();

  const std::vector<std::string> in_order{"begin",   "commit",         "leases",
                                          "a reply", "read_executors", "the executor"};
  leader.told.erase(leader.told.begin(), std::ranges::find(leader.told, "begin"));
  leader.told.resize(in_order.size());
  CHECK(leader.told == in_order);
}

TEST_CASE("A batch stays acknowledged when the read after its commit fails") {
  Timeline timeline(1);
  Database database(timeline, spec::Config().leader_lease);
  SteppedServer leader(database, timeline);
  leader.take_steps();
  database.during_call = [&](std::string_view call) {
    if (call == "read_executors") database.go_down(1h);
  };
  std::vector<bool> answers;
  leader.report_a_cluster([&](const auto& committed) { answers.push_back(committed.has_value()); });
  leader.take_steps();

  CHECK(answers == std::vector{true});
  CHECK(!leader.loop.readiness());
}

TEST_CASE("A server is unhealthy during any long wait for Postgres") {
  Timeline timeline(1);
  Database database(timeline, spec::Config().leader_lease);
  SteppedServer first(database, timeline);
  first.take_steps();
  SteppedServer second(database, timeline);
  second.take_steps();
  REQUIRE(second.loop.health());

  std::set<std::string> calls;
  const auto step_through_slow_calls = [&] {
    database.during_call = [&](std::string_view call) {
      INFO(call);
      calls.emplace(call);
      const Duration before = std::exchange(second.ticks, second.ticks + 1h);
      CHECK(!second.loop.health());
      second.ticks = before;
    };
    second.take_steps();
    database.during_call = nullptr;
  };
  step_through_slow_calls();
  first.loop.stop();
  first.take_steps();
  step_through_slow_calls();
  second.report_a_cluster([](const auto&) {});
  step_through_slow_calls();

  CHECK(second.loop.health());
  CHECK(calls == std::set<std::string>{"try_to_lead", "read_catalog", "read_executors",
                                       "read_past_use", "read_past_runs", "read_live_jobs", "begin",
                                       "commit"});
}

}  // namespace
}  // namespace berth::simulation
