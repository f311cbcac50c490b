#include "cli/commands/measuring/latency_report.h"

#include <nlohmann/json.hpp>

#include "cli/framework/output.h"
#include "os/files.h"

namespace berth::cli {
namespace {

using LatencyPhase = v1::LatencyResponse::Phase;

// clusterloader2's PerfData. A phase that no job has completed is left out, since a dashboard
// would draw its zeros as a very good result.
Json latency_perfdata(const v1::LatencyResponse& latency) {
  Json items = Json::array();
  for (const LatencyPhase& phase : latency.phases()) {
    if (phase.jobs() == 0) continue;
    const Json percentiles{{"Perc50", phase.p50_millis()},
                           {"Perc90", phase.p90_millis()},
                           {"Perc99", phase.p99_millis()}};
    items.push_back(
        {{"data", percentiles}, {"unit", "ms"}, {"labels", {{"Metric", phase.name()}}}});
  }
  return {{"version", "1.0"}, {"dataItems", std::move(items)}};
}

Json latency_json(const v1::LatencyResponse& latency) {
  Json phases = Json::object();
  for (const LatencyPhase& phase : latency.phases()) {
    const auto figure = [&](std::int64_t millis) {
      return phase.jobs() > 0 ? Json(millis) : Json();
    };
    phases[phase.name()] = {{"jobs", phase.jobs()},
                            {"p50_ms", figure(phase.p50_millis())},
                            {"p90_ms", figure(phase.p90_millis())},
                            {"p99_ms", figure(phase.p99_millis())}};
  }
  return {{"jobs", latency.jobs()},
          {"unfinished", latency.unfinished_jobs()},
          {"phases", std::move(phases)}};
}

void print_latency_table(const v1::LatencyResponse& latency) {
  Table table({"PHASE", "JOBS", "P50", "P90", "P99"});
  for (const LatencyPhase& phase : latency.phases()) {
    const auto figure = [&](std::int64_t millis) {
      return phase.jobs() > 0 ? fmt::format("{:.3f}s", static_cast<double>(millis) / 1000) : "";
    };
    table.add({phase.name(), with_commas(phase.jobs()), figure(phase.p50_millis()),
               figure(phase.p90_millis()), figure(phase.p99_millis())});
  }
  table.print();
  print_line(fmt::format("\n{}, {} unfinished", count_of(latency.jobs(), "job"),
                         with_commas(latency.unfinished_jobs())));
}

}  // namespace

void print_latency(const v1::LatencyResponse& latency, const std::string& format) {
  if (format == "json") return print_json(latency_json(latency));
  if (format == "perfdata") return print_json(latency_perfdata(latency));
  print_latency_table(latency);
}

Result<std::filesystem::path> save_latency(const v1::LatencyResponse& latency,
                                           const std::filesystem::path& folder,
                                           const std::string& identifier) {
  std::filesystem::path path = folder / fmt::format("JobLifecycleLatency_{}.json", identifier);
  BERTH_TRY(os::write_file(path, latency_perfdata(latency).dump(2) + "\n"));
  return path;
}

}  // namespace berth::cli
