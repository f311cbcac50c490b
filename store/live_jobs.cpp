#include "store/live_jobs.h"

#include <absl/container/flat_hash_map.h>

#include "store/codec.h"

namespace berth::store {
namespace {

// What many jobs share, and the live runs: read first, so that jobs can stream past.
struct JobContext {
  absl::flat_hash_map<Digest, KeyPtr> keys;
  absl::flat_hash_map<Digest, JobSetPtr> job_sets;
  absl::flat_hash_map<JobId, Run> runs;
};

Status stream_rows(Connection& connection, const std::string& query, const RowReader& read) {
  return connection.stream(query, [&](const Cells& cells) {
    Row row(cells);
    read(row);
  });
}

Status read_keys_and_job_sets(Connection& connection, JobContext& context) {
  Status decoded;
  BERTH_TRY(stream_rows(connection, R"(
    WITH used AS MATERIALIZED (SELECT DISTINCT key, job_set FROM jobs WHERE live)
    SELECT id, definition, NULL, NULL FROM scheduling_keys WHERE id IN (SELECT key FROM used)
    UNION ALL
    SELECT id, NULL, queue, name FROM job_sets WHERE id IN (SELECT job_set FROM used))",
                        [&](Row& row) {
                          const auto id = row.id<Digest>();
                          const std::string definition = row.bytes();
                          if (definition.empty()) {
                            context.job_sets[id] =
                                std::make_shared<const JobSet>(JobSet{row.text(), row.text()});
                          } else if (auto key = decode_key(definition)) {
                            context.keys[id] = std::make_shared<SchedulingKey>(std::move(*key));
                          } else {
                            decoded = fail(key.error());
                          }
                        }));
  return decoded;
}

Status read_live_runs(Connection& connection, JobContext& context) {
  return stream_rows(connection, R"(
    SELECT r.id, r.job, r.state, r.executor, r.node, r.pool, j.key, r.scheduled_priority,
           r.executor_instance, millis(r.leased_at), millis(r.pending_at), millis(r.started_at)
    FROM jobs j JOIN runs r ON r.id = j.latest_run WHERE j.live AND j.state <> 0)",
                     [&](Row& row) {
                       Run run{.id = row.id<RunId>(),
                               .job = row.id<JobId>(),
                               .state = static_cast<RunState>(row.integer()),
                               .placement = std::make_shared<const Placement>(
                                   Placement{{row.text(), row.text()}, row.text()}),
                               .key = context.keys[row.id<Digest>()],
                               .scheduled_priority = static_cast<std::int32_t>(row.integer()),
                               .executor_instance = static_cast<std::uint64_t>(row.integer()),
                               .leased_at = row.time(),
                               .pending_at = row.time(),
                               .started_at = row.time()};
                       context.runs[run.job] = run;
                     });
}

constexpr const char* select_live_jobs = R"(
  SELECT id, spec, job_set, key, gang_id, gang_cardinality, gang_uniformity_label, priority,
         deadline_seconds, fail_fast, requeue_if_preempted, state, awaiting_verdict,
         failed_attempts, policy_retries, returns, millis(not_before)
  FROM jobs WHERE live)";

NewJob take_job(Row& row, JobContext& context) {
  NewJob job{.id = row.id<JobId>(),
             .spec = static_cast<SpecId>(row.integer()),
             .job_set = context.job_sets[row.id<Digest>()],
             .traits = {.key = context.keys[row.id<Digest>()]}};
  GangSpec gang{row.text(), static_cast<std::uint32_t>(row.integer()), row.text()};
  if (!gang.id.empty()) job.traits.gang = std::make_shared<const GangSpec>(std::move(gang));
  job.traits.priority = static_cast<std::uint32_t>(row.integer());
  job.traits.deadline_seconds = static_cast<std::uint32_t>(row.integer());
  job.traits.fail_fast = row.flag();
  job.traits.requeue_if_preempted = row.flag();
  return job;
}

JobProgress take_progress(Row& row) {
  return {.state = static_cast<JobState>(row.integer()),
          .awaiting_verdict = row.flag(),
          .failed_attempts = static_cast<std::uint16_t>(row.integer()),
          .policy_retries = static_cast<std::uint16_t>(row.integer()),
          .returns = static_cast<std::uint16_t>(row.integer()),
          .not_before = row.time()};
}

}  // namespace

Status read_live_jobs(Connection& connection, const LiveJobReader& read) {
  JobContext context;
  BERTH_TRY(read_keys_and_job_sets(connection, context));
  BERTH_TRY(read_live_runs(connection, context));

  Status whole;
  BERTH_TRY(stream_rows(connection, select_live_jobs, [&](Row& row) {
    const NewJob job = take_job(row, context);
    const JobProgress progress = take_progress(row);
    const bool queued = progress.state == JobState::queued;
    const auto run = queued ? context.runs.end() : context.runs.find(job.id);
    if (!job.job_set || !job.traits.key || (!queued && run == context.runs.end())) {
      whole = fail(ErrorCode::data_loss,
                   "job {} lacks its job set, key or run; restore the database from a backup",
                   to_text(job.id));
      return;
    }
    read(job, progress, queued ? nullptr : &run->second);
  }));
  return whole;
}

}  // namespace berth::store
