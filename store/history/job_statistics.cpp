#include "store/history/job_statistics.h"

namespace berth::store {
namespace {

struct LatencyPhase {
  std::string_view name;
  std::string_view from;
  std::string_view until;
};

constexpr std::array<LatencyPhase, 5> latency_phases{{
    {"create_to_start", "j.submitted_at", "r.started_at"},
    // A run that ended while its job goes on has not completed it.
    {"start_to_complete", "r.started_at", "CASE WHEN NOT j.live THEN r.ended_at END"},
    {"queued", "j.submitted_at", "r.leased_at"},
    {"leased", "r.leased_at", "r.pending_at"},
    {"pending", "r.pending_at", "r.started_at"},
}};

}  // namespace

Result<v1::LatencyResponse> measure_latency(Connection& connection, const JobFilter& filter) {
  // percentile_disc is the nearest rank.
  std::string columns = "count(*), count(*) FILTER (WHERE j.live)";
  for (const LatencyPhase& phase : latency_phases) {
    const std::string span = fmt::format("millis({}) - millis({})", phase.until, phase.from);
    columns += fmt::format(", count({})", span);
    for (const std::string_view rank : {"0.5", "0.9", "0.99"}) {
      columns += fmt::format(", percentile_disc({}) WITHIN GROUP (ORDER BY {})", rank, span);
    }
  }
  Statement statement;
  const std::string sql = fmt::format("SELECT {} FROM {} j LEFT JOIN runs r ON r.id = j.latest_run",
                                      columns, select_jobs(filter, statement));
  v1::LatencyResponse response;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    response.set_jobs(row.integer());
    response.set_unfinished_jobs(row.integer());
    for (const LatencyPhase& phase : latency_phases) {
      v1::LatencyResponse::Phase& measured = *response.add_phases();
      measured.set_name(std::string(phase.name));
      measured.set_jobs(row.integer());
      measured.set_p50_millis(row.integer());
      measured.set_p90_millis(row.integer());
      measured.set_p99_millis(row.integer());
    }
  }));
  return response;
}

}  // namespace berth::store
