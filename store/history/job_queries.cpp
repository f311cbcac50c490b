#include "store/history/job_queries.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "berth/storage.pb.h"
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

void add_equal(std::string& sql, std::string_view column, const std::string& value,
               Statement& statement) {
  if (!value.empty()) sql += fmt::format(" AND {} = {}", column, statement.bind(value));
}

// These columns are in `jobs`, `job_packs` and `arrays`.
std::string queue_and_set_condition(const JobFilter& filter, Statement& statement) {
  if (filter.queue.empty()) {
    std::string sql;
    if (filter.among_queues)
      sql += " AND queue = ANY (" + statement.bind_all(*filter.among_queues) + ")";
    if (filter.job_set.empty()) return sql;
    return sql + " AND job_set = ANY (ARRAY(SELECT id FROM job_sets WHERE name = " +
           statement.bind(filter.job_set) + "))";
  }
  if (filter.among_queues && std::ranges::count(*filter.among_queues, filter.queue) == 0) {
    return " AND false";
  }
  if (filter.job_set.empty()) return " AND queue = " + statement.bind(filter.queue);
  return " AND job_set = " + statement.bind(digest_of(JobSet{filter.queue, filter.job_set}));
}

// These columns are in `jobs` and `arrays`. Empty if the filter asks for neither.
std::string name_and_label_condition(const JobFilter& filter, Statement& statement) {
  std::string sql;
  add_equal(sql, "name", filter.name, statement);
  for (const std::string& label : filter.labels) {
    const char end = label.find('=') == std::string::npos ? '=' : ',';
    sql += fmt::format(" AND strpos(labels, {}) > 0", statement.bind(',' + label + end));
  }
  return sql;
}

std::string id_condition(const JobFilter& filter, Statement& statement) {
  std::vector<std::string> choices;
  if (filter.ids) choices.push_back("id = ANY (" + statement.bind_all(*filter.ids) + ")");
  for (const JobId array : filter.arrays) {
    choices.push_back(fmt::format(
        "id > {0} AND id <= (SELECT last_task FROM arrays WHERE id = {0})", statement.bind(array)));
  }
  return choices.empty() ? "" : fmt::format(" AND ({})", fmt::join(choices, " OR "));
}

std::string job_condition(const JobFilter& filter, Statement& statement) {
  std::string sql = id_condition(filter, statement);
  if (filter.ended_from != Time{}) {
    sql += " AND NOT live AND changed_at >= " + statement.bind(filter.ended_from);
  }
  if (filter.ended_until != Time{}) {
    sql += " AND NOT live AND changed_at < " + statement.bind(filter.ended_until);
  }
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

// The sum of those that match, of which all are queued and none has run.
std::string select_tasks_to_come(const JobFilter& filter, Statement& statement) {
  const bool wants_others =
      (filter.ids && filter.arrays.empty()) || !filter.external_uri.empty() ||
      !filter.gang_ids.empty() || !filter.pool.empty() || !filter.executor.empty() ||
      !filter.node.empty() || filter.ended_from != Time{} || filter.ended_until != Time{} ||
      (filter.states && std::ranges::count(*filter.states, JobState::queued) == 0);
  if (wants_others) return "SELECT 0";
  std::string sql = queue_and_set_condition(filter, statement);
  sql += name_and_label_condition(filter, statement);
  add_equal(sql, "owner", filter.owner, statement);
  if (!filter.arrays.empty()) sql += " AND id = ANY (" + statement.bind_all(filter.arrays) + ")";
  if (!filter.from.empty()) sql += " AND id >= " + statement.bind(filter.from);
  if (!filter.below.empty()) sql += " AND id < " + statement.bind(filter.below);
  return "SELECT sum(tasks - stored_tasks) FROM arrays WHERE ended_at IS NULL" + sql;
}

// A task has no name or labels of its own, so it is found through its array.
std::string select_described_jobs(const std::string& on_description, const std::string& on_jobs,
                                  std::size_t newest) {
  const std::string_view order = newest > 0 ? " ORDER BY id DESC" : "";
  const std::string limit = newest > 0 ? fmt::format(" LIMIT {}", newest) : "";
  const std::string own =
      fmt::format("SELECT * FROM jobs WHERE true{}{}{}", on_description, on_jobs, order);
  const std::string tasks = fmt::format(R"(
    SELECT j.* FROM (SELECT id AS array_start, last_task FROM arrays WHERE true{0}{2} OFFSET 0) a,
    LATERAL (SELECT * FROM jobs WHERE id BETWEEN array_start AND last_task{1}{2} OFFSET 0) j)",
                                        on_description, on_jobs, order);
  return fmt::format("(({0}{2}) UNION ALL ({1}{2}){3})", own, tasks, limit, order);
}

}  // namespace

std::string encode_labels(const google::protobuf::Map<std::string, std::string>& labels) {
  std::string text;
  for (const auto& [key, value] : labels) text += fmt::format(",{}={}", key, value);
  return text.empty() ? text : text + ',';
}

std::string select_jobs(const JobFilter& filter, Statement& statement, std::size_t newest) {
  const bool is_ordered = newest > 0;
  const std::string on_jobs = job_condition(filter, statement);
  std::string on_packs = queue_and_set_condition(filter, statement);
  if (const std::string described = name_and_label_condition(filter, statement);
      !described.empty()) {
    return select_described_jobs(described, on_packs + on_jobs, newest);
  }
  const bool has_own_index = filter.ids || !filter.arrays.empty() || !filter.external_uri.empty();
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

Result<std::map<JobState, std::uint64_t>> count_jobs(Connection& connection,
                                                     const JobFilter& filter) {
  Statement statement;
  const std::string stored = select_jobs(filter, statement);
  const std::string sql =
      fmt::format("SELECT state, count(*) FROM {} j GROUP BY state UNION ALL SELECT 0, ({})",
                  stored, select_tasks_to_come(filter, statement));
  std::map<JobState, std::uint64_t> counts;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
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
