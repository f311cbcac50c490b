#include <algorithm>

#include "rig.h"

namespace berth::executor::testing {
namespace {

executorapi::NodeInfo node_named(const std::string& name) {
  executorapi::NodeInfo node;
  node.set_name(name);
  return node;
}

v1::RunLease gang_lease(std::uint64_t number, std::uint32_t rank, std::uint32_t size) {
  v1::RunLease lease = lease_of(number);
  lease.mutable_gang()->set_rank(rank);
  lease.mutable_gang()->set_size(size);
  lease.mutable_gang()->set_leader_run_id(run_named(1));
  return lease;
}

}  // namespace

TEST_CASE("A stream begins with hello, all nodes and the runs that the backend found") {
  Rig rig({.nodes = {node_named("a")}, .runs = {{run_named(1), "a", "uid"}, {"no uuid", "a", ""}}});
  REQUIRE(rig.link.sent.size() == 4);
  CHECK(rig.link.sent[0].hello().name() == "east");
  CHECK(rig.link.sent[1].nodes().complete());
  CHECK(rig.link.sent[1].nodes().changed(0).name() == "a");
  REQUIRE(rig.link.sent[2].runs().runs_size() == 1);
  CHECK(rig.link.sent[2].runs().runs(0).run_id() == run_named(1));

  rig.lease(lease_of(1));
  CHECK(rig.backend.calls.empty());
}

TEST_CASE("A repeated lease starts nothing, and phases only move forwards") {
  Rig rig;
  rig.lease(lease_of(1));
  rig.lease(lease_of(1));
  for (const auto kind : {Kind::PENDING, Kind::PENDING, Kind::RUNNING, Kind::PENDING,
                          Kind::SUCCEEDED, Kind::FAILED}) {
    rig.report(1, kind);
  }
  rig.report(2, Kind::RUNNING);
  rig.lease(lease_of(1));
  CHECK(rig.backend.calls == Calls{"start 1"});
  CHECK(rig.commit_phases() == Calls{"PENDING 1", "RUNNING 1", "SUCCEEDED 1"});
}

TEST_CASE("The run store tells a failed submission from an end, and finds runs by either id") {
  RunStore store;
  REQUIRE(store.add("refused", "n") != nullptr);
  REQUIRE(store.add("ran", "n") != nullptr);
  v1::RunReport pending = make_report("ran", Kind::PENDING, Time());
  pending.set_pod_uid("uid");
  CHECK(store.advance(pending));
  CHECK(store.advance(make_report("ran", Kind::FAILED, Time())));
  CHECK(store.advance(make_report("refused", Kind::FAILED, Time())));

  CHECK(store.find("refused")->phase == RunPhase::failed_submission);
  CHECK(store.find("ran")->phase == RunPhase::ended);
  CHECK(*store.find_by_backend_id("uid") == "ran");
  store.remove("ran");
  CHECK(store.find_by_backend_id("uid") == nullptr);
}

TEST_CASE("A run is held, and its reports are sent again, until the server acknowledges them") {
  Rig rig;
  rig.commit();
  rig.lease(lease_of(1));
  rig.report(1, Kind::RUNNING);
  rig.report(1, Kind::SUCCEEDED);
  for (int breaks = 0; breaks < 10; ++breaks) rig.break_stream();
  CHECK(rig.core.holds_runs());
  CHECK(rig.backend.calls == Calls{"start 1"});

  CHECK(rig.commit_phases() == Calls{"RUNNING 1", "SUCCEEDED 1"});
  CHECK(rig.backend.calls == Calls{"start 1", "forget 1"});
  CHECK_FALSE(rig.core.holds_runs());
}

TEST_CASE("Reports gather into batches while earlier ones await their commit") {
  Rig rig;
  rig.commit();
  for (std::uint64_t run = 1; run <= 500; ++run) {
    rig.lease(lease_of(run));
    rig.report(run, Kind::RUNNING);
  }
  CHECK(rig.link.sent.size() == max_batches_in_flight);
  const v1::ReportBatch all = rig.commit();
  CHECK(all.runs_size() == 500);
  // The probe, those in flight, and one for the rest.
  CHECK(all.sequence() == max_batches_in_flight + 2);
}

TEST_CASE("A server that does not acknowledge is left for the next, with growing waits") {
  Rig rig({}, 2);
  rig.pass(29s);
  CHECK(rig.link.closes == 0);
  rig.pass(1s);
  CHECK(rig.link.closes == 1);

  std::vector<Duration> waits;
  for (int failures = 0; failures < 20; ++failures) {
    rig.give(LinkDown{});
    waits.push_back(rig.wake_at - rig.now);
    rig.pass(waits.back());
  }
  CHECK(std::ranges::count(rig.link.opened, 1) == 10);
  CHECK(waits.front() <= 50ms);
  CHECK(waits.back() >= 1s);
  CHECK(std::ranges::max(waits) <= 2s);
}

TEST_CASE("A stop reaches the backend once, and one that overtakes its lease starts nothing") {
  Rig rig;
  rig.lease(lease_of(1));
  rig.order_stop(1);
  rig.order_stop(1);
  rig.order_stop(2);
  rig.lease(lease_of(2));
  rig.report(1, Kind::STOPPED);
  CHECK(rig.backend.calls == Calls{"start 1", "stop 1"});
  CHECK(rig.commit_phases() == Calls{"STOPPED 2", "STOPPED 1"});
}

TEST_CASE("A gang starts whole and in order of rank, or is given back") {
  Rig rig;
  rig.lease(gang_lease(3, 2, 3));
  rig.lease(gang_lease(1, 0, 3));
  CHECK(rig.backend.calls.empty());

  SECTION("the last lease arrives") {
    rig.lease(gang_lease(2, 1, 3));
    CHECK(rig.backend.calls == Calls{"start 1 2 3"});
  }
  SECTION("a member is stopped") {
    rig.order_stop(1);
    CHECK(rig.commit_phases() == Calls{"STOPPED 1", "RETURNED 3"});
    CHECK(rig.backend.calls.empty());
  }
  SECTION("the last lease never arrives") {
    rig.commit();
    rig.pass(gang_gathering_timeout);
    CHECK(rig.commit_phases() == Calls{"RETURNED 3", "RETURNED 1"});
  }
}

TEST_CASE("An executor that leaves closes its nodes and gives its runs back") {
  Rig rig({.nodes = {node_named("a")}});
  rig.commit();
  rig.lease(lease_of(1));
  rig.give(Leave{});
  CHECK(rig.link.sent.at(0).nodes().changed(0).unschedulable());
  rig.report(1, Kind::STOPPED);
  rig.lease(lease_of(2));
  CHECK(rig.backend.calls == Calls{"start 1", "stop 1"});
  CHECK(rig.commit_phases() == Calls{"RETURNED 1", "RETURNED 2"});
}

TEST_CASE("Only nodes that changed are sent") {
  Rig rig({.nodes = {node_named("a"), node_named("b")}});
  rig.commit();
  v1::NodeChanges relisted;
  relisted.set_complete(true);
  *relisted.add_changed() = node_named("a");
  rig.give(relisted);
  rig.give(relisted);
  REQUIRE(rig.link.sent.size() == 1);
  CHECK(rig.link.sent[0].nodes().changed().empty());
  CHECK(rig.link.sent[0].nodes().removed(0) == "b");
}

TEST_CASE("How a node shares its GPUs is sent with the node, and is a change of its own") {
  Rig rig(
      {.nodes = {node_named("a"), node_named("b")}, .gpu_sharing = {{"a", v1::GPU_SHARING_ANY}}});
  REQUIRE(rig.link.sent.at(1).nodes().gpu_sharing().size() == 1);
  CHECK(rig.link.sent[1].nodes().gpu_sharing().at("a") == v1::GPU_SHARING_ANY);
  rig.commit();
  v1::NodeChanges changes;
  *changes.add_changed() = node_named("a");
  rig.give(changes);
  REQUIRE(rig.link.sent.size() == 1);
  CHECK(rig.link.sent[0].nodes().changed(0).name() == "a");
  CHECK(rig.link.sent[0].nodes().gpu_sharing().empty());
}

TEST_CASE("The answer to an order of a broken stream never reaches the next stream") {
  Rig rig;
  rig.commit();
  v1::ServerMessage order;
  order.mutable_log()->set_order(7);
  rig.give(order);
  rig.break_stream();
  rig.commit();
  rig.give(order);
  CHECK(rig.backend.calls == Calls{"log 1", "abandon 1", "log 2"});

  rig.give(make_last_reply(1));
  CHECK(rig.link.sent.empty());
  rig.give(make_last_reply(2));
  CHECK(rig.link.sent.at(0).reply().order() == 7);
}

TEST_CASE("Reports that wait keep their long tails only up to a bound") {
  v1::RunReport report;
  report.mutable_log_tail()->set_lines("the end");
  report.mutable_log_tail()->set_longer(std::string(256 << 10, 'x'));
  Outbox outbox;
  for (int outage = 0; outage < 2; ++outage) {
    for (int run = 0; run < 200; ++run) outbox.add(report);
    std::size_t bytes = 0;
    while (outbox.has_batch()) {
      const v1::ReportBatch batch = outbox.take_batch(Time());
      for (const v1::RunReport& sent : batch.runs()) {
        CHECK(sent.log_tail().lines() == "the end");
        bytes += sent.log_tail().longer().size();
      }
      std::ignore = outbox.acknowledge(batch.sequence());
    }
    CHECK(bytes == max_waiting_tail_bytes);
  }
}

TEST_CASE("An oversized diagnostic is shortened, and the state change still arrives") {
  std::string events = "Failed to pull image \xff";
  while (events.size() < (10 << 20)) events += " Zurück: image «nope» not found;";
  Rig rig;
  rig.commit();
  for (std::uint64_t run = 1; run <= 20; ++run) {
    v1::RunReport report;
    report.set_run_id(run_named(run));
    report.set_kind(Kind::FAILED);
    report.mutable_failure()->set_message(run == 1 ? events : events.substr(0, 10'000));
    report.mutable_log_tail()->set_lines(events.substr(0, 1 << 20));
    for (int i = 0; i < 40; ++i) {
      api::ContainerStatus& container = *report.mutable_failure()->add_containers();
      container.set_message(events.substr(0, 5000));
      container.set_exitcode(i == 39 ? 1 : 0);
    }
    rig.lease(lease_of(run));
    rig.give(std::move(report));
  }
  rig.break_stream();
  for (const v1::ExecutorMessage& message : rig.link.sent) {
    CHECK(message.ByteSizeLong() < max_batch_bytes + 1000);
    CHECK(v1::ExecutorMessage().ParseFromString(message.SerializeAsString()));
  }

  const v1::ReportBatch all = rig.commit();
  REQUIRE(all.runs_size() == 20);
  CHECK(all.runs(0).kind() == Kind::FAILED);
  CHECK(all.runs(0).failure().message().starts_with("Failed to pull image"));
  CHECK(all.runs(0).failure().containers(0).exitcode() == 1);
}

}  // namespace berth::executor::testing
