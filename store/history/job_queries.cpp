#include "store/history/job_queries.h"

#include <algorithm>

#include "berth/storage.pb.h"
#include "spec/documents/names.h"
#include "store/postgres/bulk.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

constexpr std::string_view run_columns =
    "r.id, r.job, r.state, r.executor, r.node, r.pool, r.gpus, millis(r.leased_at), "
    "millis(r.pending_at), millis(r.started_at), millis(r.ended_at), r.failure, r.ingress";

RunRecord take_run_record(Row& row, Status& decoded) {
  RunRecord record{.run = {.id = row.id<RunId>(),
                           .job = row.id<JobId>(),
                           .state = static_cast<RunState>(row.integer()),
                           .placement = std::make_shared<const Placement>(Placement{
                               {row.text(), row.text()}, row.text(), decode_gpus(row.view())}),
                           .leased_at = row.time(),
                           .pending_at = row.time(),
                           .started_at = row.time(),
                           .ended_at = row.time()}};
  storage::IngressAddresses ingress;
  if (decoded) decoded = parse(row.bytes(), record.failure);
  if (decoded) decoded = parse(row.bytes(), ingress);
  record.ingress_addresses.insert(ingress.by_port().begin(), ingress.by_port().end());
  return record;
}

JobRecord take_job_record(Row& row, Status& decoded) {
  JobRecord job{.id = row.id<JobId>(),
                .job_set = {row.text(), row.text()},
                .spec = static_cast<SpecId>(row.integer()),
                .state = static_cast<JobState>(row.integer()),
                .priority = static_cast<std::uint32_t>(row.integer()),
                .client_id = row.text(),
                .owner = row.text(),
                .gang_id = row.text(),
                .changed_at = row.time(),
                .reason = row.text(),
                .cancelled_by = row.text(),
                .name = row.text(),
                .labels = row.text(),
                .held = row.flag(),
                .array = row.id<JobId>(),
                .array_index = static_cast<std::uint32_t>(row.integer()),
                .deadline_seconds = static_cast<std::uint32_t>(row.integer())};
  if (Result<SchedulingKey> key = decode_key(row.bytes())) {
    job.key = std::make_shared<const SchedulingKey>(std::move(*key));
  } else {
    decoded = fail(key.error());
  }
  // Only a run's key says what part of a GPU its memory came to.
  if (const std::string of_run = row.bytes();
      job.key && job.key->gpu_memory > 0 && job.state != JobState::queued && !of_run.empty()) {
    job.key = std::make_shared<const SchedulingKey>(decode_key(of_run).value_or(*job.key));
  }
  RunRecord run = take_run_record(row, decoded);
  if (!run.run.id.empty()) job.latest_run = std::move(run);
  return job;
}

template <typename AnyId>
Result<std::vector<RunRecord>> find_runs_by(Connection& connection, std::string_view column,
                                            std::span<const AnyId> ids) {
  Statement statement;
  const std::string sql =
      fmt::format("SELECT {} FROM runs r WHERE r.{} = ANY ({}) ORDER BY r.leased_at, r.id",
                  run_columns, column, statement.bind_all(ids));
  std::vector<RunRecord> runs;
  Status decoded;
  BERTH_TRY(statement.run(connection, sql,
                          [&](Row& row) { runs.push_back(take_run_record(row, decoded)); }));
  BERTH_TRY(decoded);
  return runs;
}

}  // namespace

Result<std::vector<JobRecord>> find_jobs(Connection& connection, const JobFilter& filter,
                                         std::size_t limit) {
  Statement statement;
  const std::string sql = fmt::format(R"(
    SELECT j.id, j.queue, s.name, j.spec, j.state, j.priority, j.client_id, j.owner, j.gang_id,
           millis(coalesce(j.changed_at, j.submitted_at)), j.reason, j.cancelled_by,
           coalesce(j.name, a.name), coalesce(j.labels, a.labels), j.held AND j.live, j.array_id,
           j.array_index, j.deadline_seconds, k.definition,
           (SELECT definition FROM scheduling_keys WHERE id = r.key AND r.key <> j.key), {}
    FROM (SELECT * FROM {} j LIMIT {}) j
    JOIN job_sets s ON s.id = j.job_set JOIN scheduling_keys k ON k.id = j.key
    LEFT JOIN arrays a ON a.id = j.array_id
    LEFT JOIN runs r ON r.id = j.latest_run ORDER BY j.id DESC)",
                                      run_columns, select_jobs(filter, statement, limit), limit);
  std::vector<JobRecord> jobs;
  Status decoded;
  BERTH_TRY(statement.run(connection, sql,
                          [&](Row& row) { jobs.push_back(take_job_record(row, decoded)); }));
  BERTH_TRY(decoded);
  return jobs;
}

Result<std::vector<JobStub>> find_job_stubs(Connection& connection, const JobFilter& filter,
                                            std::size_t limit) {
  Statement statement;
  const std::string sql = fmt::format(
      "SELECT id, array_id, queue, owner, gang_id IS NOT NULL, strpos(labels, ',{}=') > 0 "
      "FROM (SELECT * FROM {} j LIMIT {}) j ORDER BY id DESC",
      spec::label::session, select_jobs(filter, statement, limit), limit);
  std::vector<JobStub> jobs;
  BERTH_TRY(read_binary(connection, statement, sql, [&](BinaryRow& row) {
    jobs.push_back(
        {row.id<JobId>(), row.id<JobId>(), row.text(), row.text(), row.flag(), row.flag()});
  }));
  return jobs;
}

Result<std::map<JobState, std::uint64_t>> count_jobs(Connection& connection,
                                                     const JobFilter& filter) {
  Statement statement;
  BERTH_ASSIGN(const std::string stored, select_all_jobs(connection, filter, statement));
  const std::string sql =
      fmt::format("SELECT state, count(*) FROM {} j GROUP BY state UNION ALL SELECT 0, ({})",
                  stored, select_tasks_to_come(filter, statement));
  std::map<JobState, std::uint64_t> counts;
  BERTH_TRY(run_scan(connection, statement, sql, [&](Row& row) {
    const auto state = static_cast<JobState>(row.integer());
    if (const std::int64_t jobs = row.integer(); jobs > 0) counts[state] += jobs;
  }));
  return counts;
}

Result<std::uint64_t> count_tasks_to_come(Connection& connection, const JobFilter& filter) {
  Statement statement;
  const std::string sql = select_tasks_to_come(filter, statement);
  std::uint64_t tasks = 0;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) { tasks = row.integer(); }));
  return tasks;
}

Result<std::map<std::string, NamedJob>> find_by_client_id(Connection& connection,
                                                          const std::string& queue,
                                                          std::span<const std::string> client_ids) {
  Statement statement;
  const std::string sql = fmt::format(
      "SELECT j.client_id, coalesce(j.array_id, j.id), s.name FROM unnest({}) u (client_id) "
      "JOIN jobs j ON j.queue = {} AND j.client_id = u.client_id JOIN job_sets s ON s.id = "
      "j.job_set",
      statement.bind_all(client_ids), statement.bind(queue));
  std::map<std::string, NamedJob> jobs;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    NamedJob& job = jobs[row.text()];
    job = {row.id<JobId>(), row.text()};
  }));
  return jobs;
}

Result<std::vector<std::string>> find_queues_of(Connection& connection,
                                                std::span<const JobId> jobs) {
  Statement statement;
  const std::string sql = fmt::format(
      "SELECT queue FROM jobs WHERE id = ANY ({0}) UNION SELECT queue FROM arrays WHERE id = ANY "
      "({0})",
      statement.bind_all(jobs));
  std::vector<std::string> queues;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) { queues.push_back(row.text()); }));
  return queues;
}

Result<std::vector<RunRecord>> find_runs(Connection& connection, std::span<const RunId> ids) {
  return find_runs_by(connection, "id", ids);
}

Result<std::vector<RunRecord>> find_runs_of(Connection& connection, std::span<const JobId> jobs) {
  return find_runs_by(connection, "job", jobs);
}

}  // namespace berth::store
