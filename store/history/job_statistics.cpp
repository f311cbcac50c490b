#include "store/history/job_statistics.h"

#include "store/schema/codec.h"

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

// Reads a row of: a scheduling key, a resource, and the count, mean and peak of the jobs with both.
// Only measured resources count as requested, so that a missing exporter does not look like waste.
Status add_usage_row(Row& row, v1::Usage& usage) {
  BERTH_ASSIGN(const SchedulingKey key, decode_key(row.bytes()));
  const std::string resource = row.text();
  v1::Usage::Resource& figures = (*usage.mutable_resources())[resource];
  const Wide requested = Wide{key.request.get(resource)} * row.integer();
  figures.set_requested(figures.requested() + to_whole_units(resource, requested));
  figures.set_mean(figures.mean() + row.real());
  figures.set_peak(figures.peak() + row.real());
  return {};
}

Status add_job_usage(Connection& connection, const JobFilter& filter, std::size_t limit,
                     v1::UsageResponse& response) {
  Statement statement;
  const std::string sql = fmt::format(R"(
    SELECT j.id, j.queue, k.definition, u.resource, 1, u.total / u.samples, u.peak
    FROM (SELECT id, queue, latest_run FROM {} j
          WHERE latest_run IN (SELECT run FROM run_usage) ORDER BY id DESC LIMIT {}) j
    JOIN runs r ON r.id = j.latest_run JOIN run_usage u ON u.run = r.id
    JOIN scheduling_keys k ON k.id = r.key ORDER BY j.id DESC)",
                                      select_jobs(filter, statement), limit);
  v1::Usage* job = nullptr;
  Status decoded;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    const std::string id = to_text(row.id<JobId>());
    if (job == nullptr || job->job_id() != id) job = response.add_jobs();
    job->set_job_id(id);
    job->set_queue(row.text());
    job->set_jobs(1);
    if (decoded) decoded = add_usage_row(row, *job);
  }));
  return decoded;
}

Status add_queue_usage(Connection& connection, const JobFilter& filter,
                       v1::UsageResponse& response) {
  Statement statement;
  const std::string sql = fmt::format(R"(
    WITH measured AS (
      SELECT j.id, j.queue, r.key, u.resource, u.total / u.samples AS mean, u.peak
      FROM {} j JOIN runs r ON r.id = j.latest_run JOIN run_usage u ON u.run = r.id)
    SELECT queue, q.jobs, k.definition, g.resource, g.jobs, g.mean, g.peak
    FROM (SELECT queue, key, resource, count(*) AS jobs, sum(mean) AS mean, sum(peak) AS peak
          FROM measured GROUP BY queue, key, resource) g
    JOIN (SELECT queue, count(DISTINCT id) AS jobs FROM measured GROUP BY queue) q USING (queue)
    JOIN scheduling_keys k ON k.id = g.key ORDER BY queue)",
                                      select_jobs(filter, statement));
  v1::Usage* queue = nullptr;
  Status decoded;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    const std::string name = row.text();
    if (queue == nullptr || queue->queue() != name) queue = response.add_queues();
    queue->set_queue(name);
    queue->set_jobs(row.integer());
    if (decoded) decoded = add_usage_row(row, *queue);
  }));
  return decoded;
}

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

Result<v1::UsageResponse> measure_usage(Connection& connection, const JobFilter& filter,
                                        std::size_t job_limit) {
  v1::UsageResponse response;
  BERTH_TRY(add_job_usage(connection, filter, job_limit, response));
  BERTH_TRY(add_queue_usage(connection, filter, response));
  return response;
}

}  // namespace berth::store
