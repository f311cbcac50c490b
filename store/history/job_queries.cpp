#include "store/history/job_queries.h"

#include <algorithm>

#include "berth/storage.pb.h"
#include "store/schema/codec.h"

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

void add_equal(std::string& sql, std::string_view column, const std::string& value,
               Statement& statement) {
  if (!value.empty()) sql += fmt::format(" AND {} = {}", column, statement.bind(value));
}

// These columns are in both `jobs` and `job_packs`.
std::string queue_and_set_condition(const JobFilter& filter, Statement& statement) {
  if (const auto& among = filter.among_queues) {
    if (filter.queue.empty()) return " AND queue = ANY (" + statement.bind_all(*among) + ")";
    if (std::ranges::count(*among, filter.queue) == 0) return " AND false";
  }
  if (!filter.job_set.empty()) {
    return " AND job_set = " + statement.bind(digest_of(JobSet{filter.queue, filter.job_set}));
  }
  return filter.queue.empty() ? "" : " AND queue = " + statement.bind(filter.queue);
}

std::string job_condition(const JobFilter& filter, Statement& statement) {
  std::string sql;
  if (filter.ids) sql += " AND id = ANY (" + statement.bind_all(*filter.ids) + ")";
  add_equal(sql, "owner", filter.owner, statement);
  add_equal(sql, "external_uri", filter.external_uri, statement);
  if (!filter.gang_ids.empty())
    sql += " AND gang_id = ANY (" + statement.bind_all(filter.gang_ids) + ")";
  if (filter.states) {
    std::vector<std::int32_t> states;
    for (const JobState state : *filter.states) states.push_back(static_cast<std::int32_t>(state));
    sql += " AND state = ANY (" + statement.bind_all(states) + ")";
  }
  if (!filter.from.empty()) sql += " AND id >= " + statement.bind(filter.from);
  if (!filter.below.empty()) sql += " AND id < " + statement.bind(filter.below);

  std::string on_run;
  add_equal(on_run, "pool", filter.pool, statement);
  add_equal(on_run, "executor", filter.executor, statement);
  add_equal(on_run, "node", filter.node, statement);
  if (on_run.empty()) return sql;
  return sql + " AND EXISTS (SELECT FROM runs WHERE id = latest_run" + on_run + ")";
}

bool wants_live_jobs_only(const JobFilter& filter) {
  return filter.states &&
         std::ranges::none_of(*filter.states, [](JobState each) { return is_final(each); });
}

}  // namespace

std::string select_jobs(const JobFilter& filter, Statement& statement, JobOrder order) {
  const bool is_ordered = order == JobOrder::newest_first;
  const std::string on_jobs = job_condition(filter, statement);
  std::string on_packs = queue_and_set_condition(filter, statement);
  const bool has_own_index = filter.ids || !filter.external_uri.empty();
  if (has_own_index || (on_packs.empty() && !wants_live_jobs_only(filter))) {
    return fmt::format("(SELECT * FROM jobs WHERE true{}{}{})", on_packs, on_jobs,
                       is_ordered ? " ORDER BY id DESC" : "");
  }
  if (wants_live_jobs_only(filter)) on_packs += " AND ended_at IS NULL";
  if (!filter.from.empty()) on_packs += " AND last_job >= " + statement.bind(filter.from);
  if (!filter.below.empty()) on_packs += " AND first_job < " + statement.bind(filter.below);
  // OFFSET leaves the planner only a nested loop. That keeps the order, and a LIMIT can cut it
  // short.
  return fmt::format(R"((
    SELECT j.* FROM (SELECT * FROM job_packs WHERE true{} ORDER BY first_job DESC OFFSET 0) p,
    LATERAL (SELECT * FROM jobs WHERE id BETWEEN first_job AND last_job{}{} OFFSET 0) j))",
                     on_packs, on_jobs, is_ordered ? " ORDER BY id DESC" : "");
}

Result<std::vector<JobRecord>> find_jobs(Connection& connection, const JobFilter& filter,
                                         std::size_t limit) {
  Statement statement;
  const std::string sql =
      fmt::format(R"(
    SELECT j.id, j.queue, s.name, j.spec, j.state, j.priority, j.client_id, j.owner, j.gang_id,
           millis(coalesce(j.changed_at, j.submitted_at)), j.reason, j.cancelled_by, k.definition,
           {}
    FROM (SELECT * FROM {} j LIMIT {}) j
    JOIN job_sets s ON s.id = j.job_set JOIN scheduling_keys k ON k.id = j.key
    LEFT JOIN runs r ON r.id = j.latest_run ORDER BY j.id DESC)",
                  run_columns, select_jobs(filter, statement, JobOrder::newest_first), limit);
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
  const std::string sql = fmt::format("SELECT state, count(*) FROM {} j GROUP BY state",
                                      select_jobs(filter, statement));
  std::map<JobState, std::uint64_t> counts;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    const auto state = static_cast<JobState>(row.integer());
    counts[state] = row.integer();
  }));
  return counts;
}

Result<std::map<std::string, NamedJob>> find_by_client_id(Connection& connection,
                                                          const std::string& queue,
                                                          std::span<const std::string> client_ids) {
  Statement statement;
  const std::string sql = fmt::format(
      "SELECT j.client_id, j.id, s.name FROM unnest({}) u (client_id) "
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
