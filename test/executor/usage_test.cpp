#include <cmath>

#include "rig.h"

namespace berth::executor::testing {
namespace {

struct SampledRun : Rig {
  SampledRun() : Rig({.runs = {{run_named(1), "node", "pod-uid"}}}) {
    report(1, Kind::RUNNING);
    commit();
  }
  void sample_cpu(double cores) { give(UsageSample{run_named(1), "", {{"cpu", cores}}, {}}); }
  v1::ReportBatch commit_after(Duration time) {
    pass(time);
    return commit();
  }
};

}  // namespace

TEST_CASE("Use is reported once per interval, with that interval's peak and mean") {
  SampledRun rig;
  for (const double cores : {1.0, 4.0, 1.0}) rig.sample_cpu(cores);
  rig.give(UsageSample{.backend_id = "pod-uid", .use = {{"memory", 1 << 30}}, .cpu_seconds = 90});
  CHECK(rig.commit_after(59s).usage().empty());

  const v1::ReportBatch first = rig.commit_after(1s);
  REQUIRE(first.usage_size() == 1);
  CHECK(first.usage(0).samples() == 3);
  CHECK(first.usage(0).peak().at("cpu").string() == "4");
  CHECK(first.usage(0).mean().at("cpu").string() == "2");
  CHECK(first.usage(0).mean().at("memory").string() == "1Gi");
  CHECK(first.usage(0).cumulative().at("cpu").string() == "90");

  rig.sample_cpu(0.5);
  const v1::ReportBatch second = rig.commit_after(60s);
  REQUIRE(second.usage_size() == 1);
  CHECK(second.usage(0).peak().at("cpu").string() == "500m");
  CHECK(second.usage(0).peak().count("memory") == 0);
}

TEST_CASE("Empty and senseless samples, and those of unknown runs, are never reported") {
  SampledRun rig;
  rig.give(UsageSample{.run_id = run_named(1)});
  for (const double cores : {-1.0, std::nan(""), HUGE_VAL}) rig.sample_cpu(cores);
  rig.give(UsageSample{.backend_id = "stranger", .use = {{"cpu", 1}}});
  CHECK(rig.commit_after(2min).usage().empty());
  rig.report(1, Kind::SUCCEEDED);
  CHECK(rig.commit().usage().empty());
}

TEST_CASE("A run's last interval is reported when it ends or its pod is deleted") {
  const auto ending = GENERATE(Kind::SUCCEEDED, Kind::FAILED, Kind::STOPPED, Kind::RETURNED);
  SampledRun rig;
  rig.sample_cpu(3);
  rig.report(1, ending);
  rig.sample_cpu(9);
  const v1::ReportBatch batch = rig.commit();
  REQUIRE(batch.usage_size() == 1);
  CHECK(batch.usage(0).peak().at("cpu").string() == "3");
  CHECK(batch.runs_size() == 1);
  CHECK(rig.commit_after(2min).usage().empty());
}

TEST_CASE("A usage report is retried a bounded number of times, and a state change for ever") {
  const int failures = GENERATE(max_usage_attempts - 1, max_usage_attempts);
  SampledRun rig;
  rig.sample_cpu(3);
  rig.report(1, Kind::SUCCEEDED);
  for (int i = 0; i < failures; ++i) rig.break_stream();
  const v1::ReportBatch batch = rig.commit();
  CHECK(batch.usage_size() == (failures < max_usage_attempts ? 1 : 0));
  CHECK(batch.runs_size() == 1);
}

}  // namespace berth::executor::testing
