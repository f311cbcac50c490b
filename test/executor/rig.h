#pragma once

#include <string>
#include <utility>
#include <vector>

#include "executor/core.h"
#include "executor/reports.h"
#include "model/ids.h"
#include "support/catch.h"

// The core between a link and a backend that only record, on a clock that the test turns.

namespace berth::executor::testing {

using namespace std::chrono_literals;
using Kind = v1::RunReport;
using Calls = std::vector<std::string>;

inline std::string run_named(std::uint64_t number) { return to_text(RunId{1, number}); }

inline v1::RunLease lease_of(std::uint64_t number) {
  v1::RunLease lease;
  lease.mutable_lease()->set_job_run_id(run_named(number));
  lease.set_node("node");
  return lease;
}

struct RecordingLink final : Link {
  void open(std::size_t server) override { opened.push_back(server); }
  void send(v1::ExecutorMessage message) override { sent.push_back(std::move(message)); }
  void close() override { ++closes; }

  std::vector<std::size_t> opened;
  std::vector<v1::ExecutorMessage> sent;
  int closes = 0;
};

// Calls are spelt with run numbers: "start 1 2", "stop 1".
struct RecordingBackend final : Backend {
  static std::string number_of(const std::string& run_id) {
    return " " + std::to_string(parse_run_id(run_id).value_or(RunId()).low);
  }

  Result<Inventory> open(BackendEvents& /*events*/) override { return Inventory(); }
  void start(std::vector<v1::RunLease> leases) override {
    calls.emplace_back("start");
    for (const v1::RunLease& lease : leases) calls.back() += number_of(lease.lease().job_run_id());
  }
  void stop(const std::string& run_id) override { calls.push_back("stop" + number_of(run_id)); }
  void forget(const std::string& run_id) override { calls.push_back("forget" + number_of(run_id)); }
  void read_log(v1::LogOrder order) override {
    calls.push_back("log " + std::to_string(order.order()));
  }
  void cordon(v1::CordonOrder order) override { calls.push_back("cordon " + order.node()); }
  void abandon(std::uint64_t order) override {
    calls.push_back("abandon " + std::to_string(order));
  }

  Calls calls;
};

struct Rig {
  explicit Rig(Inventory inventory = {}, std::size_t servers = 1)
      : core({.name = "east", .server_count = servers}, std::move(inventory), link, backend, 1) {
    pass(0ms);
  }

  void give(Input input) {
    core.handle(std::move(input), now);
    pass(0ms);
  }
  void pass(Duration time) {
    now += time;
    wake_at = core.advance(now);
  }

  void lease(v1::RunLease lease) {
    v1::ServerMessage message;
    *message.mutable_leases()->add_leases() = std::move(lease);
    give(std::move(message));
  }
  void order_stop(std::uint64_t run) {
    v1::ServerMessage message;
    message.mutable_stop()->add_run_ids(run_named(run));
    give(std::move(message));
  }
  void report(std::uint64_t run, v1::RunReport::Kind kind) {
    give(make_report(run_named(run), kind, now));
  }

  // Plays a healthy server until the core has no more to say, and returns all that it reported.
  v1::ReportBatch commit() {
    v1::ReportBatch all;
    while (!link.sent.empty()) {
      for (const v1::ExecutorMessage& message : std::exchange(link.sent, {})) {
        if (!message.has_reports()) continue;
        all.MergeFrom(message.reports());
        v1::ServerMessage answer;
        answer.mutable_acknowledgement()->set_sequence(message.reports().sequence());
        give(std::move(answer));
      }
    }
    return all;
  }
  // The same, spelt as "RUNNING 1".
  Calls commit_phases() {
    Calls phases;
    const v1::ReportBatch batch = commit();
    for (const v1::RunReport& one : batch.runs()) {
      phases.push_back(Kind::Kind_Name(one.kind()) + RecordingBackend::number_of(one.run_id()));
    }
    return phases;
  }

  // What was in flight is lost. The new stream is up, and has sent what was waiting.
  void break_stream() {
    link.sent.clear();
    give(LinkDown{});
    pass(wake_at - now);
    v1::ServerMessage answer;
    answer.mutable_acknowledgement()->set_sequence(link.sent.back().reports().sequence());
    give(std::move(answer));
  }

  RecordingLink link;
  RecordingBackend backend;
  Core core;
  Time now{1'700'000'000'000ms};
  Time wake_at;
};

}  // namespace berth::executor::testing
