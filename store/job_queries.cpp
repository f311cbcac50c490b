#include "store/job_queries.h"

#include <algorithm>

#include "berth/storage.pb.h"
#include "store/codec.h"

namespace berth::store {
namespace {

constexpr std::string_view run_columns =
    "r.id, r.job, r.state, r.executor, r.node, r.pool, millis(r.leased_at), millis(r.pending_at), "
    "millis(r.started_at), millis(r.ended_at), r.failure, r.ingress";

RunRecord take_run_record(Row& row, Status& decoded) {
  RunRecord record{.run = {.id = row.id<RunId>(),
                           .job = row.id<JobId>(),
                           .state = static_cast<RunState>(row.integer()),
                           .placement = std::make_shared<const Placement>(
                               Placement{{row.text(), row.text()}, row.text()}),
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
                .cancelled_by = row.text()};
  if (Result<SchedulingKey> key = decode_key(row.bytes())) {
    job.key = std::make_shared<const SchedulingKey>(std::move(*key));
  } else {
    decoded = fail(key.error());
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

std::string where(const JobFilter& filter, Statement& statement) {
  std::string sql = "true";
  const auto equal = [&](std::string& to, std::string_view column, const std::string& value) {
    if (!value.empty()) to += fmt::format(" AND {} = {}", column, statement.bind(value));
  };
  if (filter.ids) sql += " AND j.id = ANY (" + statement.bind_all(*filter.ids) + ")";
  if (filter.job_set.empty()) {
    equal(sql, "j.queue", filter.queue);
  } else {
    sql += " AND j.job_set = " + statement.bind(digest_of(JobSet{filter.queue, filter.job_set}));
  }
  equal(sql, "j.external_uri", filter.external_uri);
  if (filter.states) {
    std::vector<std::int32_t> states;
    for (const JobState state : *filter.states) states.push_back(static_cast<std::int32_t>(state));
    sql += " AND j.state = ANY (" + statement.bind_all(states) + ")";
    const auto is_live = [](JobState state) { return !is_final(state); };
    if (std::ranges::all_of(*filter.states, is_live)) sql += " AND j.live";
  }
  if (!filter.from.empty()) sql += " AND j.id >= " + statement.bind(filter.from);
  if (!filter.below.empty()) sql += " AND j.id < " + statement.bind(filter.below);

  std::string on_run;
  equal(on_run, "pool", filter.pool);
  equal(on_run, "executor", filter.executor);
  equal(on_run, "node", filter.node);
  if (!on_run.empty())
    sql += " AND EXISTS (SELECT FROM runs WHERE id = j.latest_run" + on_run + ")";
  return sql;
}

Result<std::vector<JobRecord>> find_jobs(Connection& connection, const JobFilter& filter,
                                         std::size_t limit) {
  Statement statement;
  const std::string sql = fmt::format(R"(
    SELECT j.id, j.queue, s.name, j.spec, j.state, j.priority, j.client_id, j.owner, j.gang_id,
           millis(coalesce(j.changed_at, j.submitted_at)), j.reason, j.cancelled_by, k.definition,
           {}
    FROM (SELECT * FROM jobs j WHERE {} ORDER BY j.id DESC LIMIT {}) j
    JOIN job_sets s ON s.id = j.job_set JOIN scheduling_keys k ON k.id = j.key
    LEFT JOIN runs r ON r.id = j.latest_run ORDER BY j.id DESC)",
                                      run_columns, where(filter, statement), limit);
  std::vector<JobRecord> jobs;
  Status decoded;
  BERTH_TRY(statement.run(connection, sql,
                          [&](Row& row) { jobs.push_back(take_job_record(row, decoded)); }));
  BERTH_TRY(decoded);
  return jobs;
}

Result<std::map<JobState, std::uint64_t>> count_jobs(Connection& connection,
                                                     const JobFilter& filter) {
  Statement statement;
  const std::string sql = fmt::format("SELECT state, count(*) FROM jobs j WHERE {} GROUP BY state",
                                      where(filter, statement));
  std::map<JobState, std::uint64_t> counts;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    const auto state = static_cast<JobState>(row.integer());
    counts[state] = row.integer();
  }));
  return counts;
}

Result<std::vector<std::string>> find_queues_of(Connection& connection,
                                                std::span<const JobId> jobs) {
  Statement statement;
  const std::string sql =
      "SELECT DISTINCT queue FROM jobs WHERE id = ANY (" + statement.bind_all(jobs) + ")";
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
