#include "store/history/job_selection.h"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

namespace berth::store {
namespace {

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

// Conditions on what a job or an array is called. Empty if the filter has none.
struct Description {
  std::string of_jobs;
  std::string of_arrays;
};

Description description_condition(const JobFilter& filter, Statement& statement) {
  const std::string both = name_and_label_condition(filter, statement);
  if (filter.search.empty()) return {both, both};
  const std::string text = statement.bind(filter.search);
  const std::string either =
      fmt::format(" AND (name = {} OR id = ANY ({})", text, statement.bind_all(filter.found_ids));
  return {both + either + " OR array_id IS NULL AND client_id = " + text + ")",
          both + either + ")"};
}

// By array. Postgres can plan for the size of those that it is told about.
using LastTasks = std::map<JobId, JobId>;

std::string id_condition(const JobFilter& filter, const LastTasks& known, Statement& statement) {
  std::vector<std::string> choices;
  if (filter.ids) choices.push_back("id = ANY (" + statement.bind_all(*filter.ids) + ")");
  for (const JobId array : filter.arrays) {
    const std::string id = statement.bind(array);
    choices.push_back(fmt::format("id > {} AND id <= {}", id,
                                  known.contains(array)
                                      ? statement.bind(known.at(array))
                                      : "(SELECT last_task FROM arrays WHERE id = " + id + ")"));
  }
  return choices.empty() ? "" : fmt::format(" AND ({})", fmt::join(choices, " OR "));
}

// The first half spares the scan if there is no such place.
std::string among_places(std::string_view column, const std::string& on_places) {
  return fmt::format(
      " AND EXISTS (SELECT FROM places WHERE {1}) AND {0} = ANY (ARRAY(SELECT id FROM places WHERE "
      "{1}))",
      column, on_places);
}

std::string place_condition(const JobFilter& filter, Statement& statement) {
  std::string sql;
  if (!filter.pool.empty() || !filter.executor.empty()) {
    std::string on_places = "node = ''";
    add_equal(on_places, "pool", filter.pool, statement);
    add_equal(on_places, "executor", filter.executor, statement);
    sql = among_places("pool_place", on_places);
  }
  if (filter.node.empty()) return sql;
  return sql + among_places("node_place", "node = " + statement.bind(filter.node));
}

std::string job_condition(const JobFilter& filter, const LastTasks& known, Statement& statement) {
  std::string sql = id_condition(filter, known, statement);
  if (filter.ended_from != Time{}) {
    sql += " AND NOT live AND changed_at >= " + statement.bind(filter.ended_from);
  }
  if (filter.ended_until != Time{}) {
    sql += " AND NOT live AND changed_at < " + statement.bind(filter.ended_until);
  }
  add_equal(sql, "owner", filter.owner, statement);
  if (filter.held) sql += *filter.held ? " AND held" : " AND NOT held";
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
  return sql + place_condition(filter, statement);
}

bool wants_live_jobs_only(const JobFilter& filter) {
  return filter.states &&
         std::ranges::none_of(*filter.states, [](JobState each) { return is_final(each); });
}

// A task has no name or labels of its own, so it is found through its array.
std::string select_described_jobs(const Description& description, const std::string& on_jobs,
                                  std::size_t newest) {
  const std::string_view order = newest > 0 ? " ORDER BY id DESC" : "";
  const std::string limit = newest > 0 ? fmt::format(" LIMIT {}", newest) : "";
  const std::string own =
      fmt::format("SELECT * FROM jobs WHERE true{}{}{}", description.of_jobs, on_jobs, order);
  const std::string tasks = fmt::format(R"(
    SELECT j.* FROM (SELECT id AS array_start, last_task FROM arrays WHERE true{0}{2} OFFSET 0) a,
    LATERAL (SELECT * FROM jobs WHERE id BETWEEN array_start AND last_task{1}{2} OFFSET 0) j)",
                                        description.of_arrays, on_jobs, order);
  return fmt::format("(({0}{2}) UNION ALL ({1}{2}){3})", own, tasks, limit, order);
}

// Among many nodes, one's jobs are far apart. Past the newest few, sorting those of the whole table
// beats following its index, since several processes can share that. IS TRUE and the order by
// time keep the planner off the index.
std::string select_newest_of_few(const std::string& on_jobs, JobId below, Statement& statement,
                                 std::size_t newest) {
  return fmt::format(R"((
    WITH edge AS (SELECT coalesce((SELECT id FROM jobs{1} ORDER BY id DESC OFFSET 20000 LIMIT 1),
                                  '00000000-0000-0000-0000-000000000000'))
    (SELECT * FROM jobs WHERE id > (TABLE edge){0} ORDER BY id DESC LIMIT {2}) UNION ALL
    (SELECT * FROM jobs WHERE (id <= (TABLE edge)) IS TRUE{0}
     ORDER BY submitted_at DESC, id DESC LIMIT {2})))",
                     on_jobs, below.empty() ? "" : " WHERE id < " + statement.bind(below), newest);
}

std::string select_from_table(const JobFilter& filter, const LastTasks& known, Statement& statement,
                              std::size_t newest) {
  std::string on_jobs = queue_and_set_condition(filter, statement);
  on_jobs += job_condition(filter, known, statement);
  const Description described = description_condition(filter, statement);
  if (!described.of_jobs.empty()) return select_described_jobs(described, on_jobs, newest);
  if (newest > 0 && !filter.node.empty() && !filter.ids && filter.arrays.empty())
    return select_newest_of_few(on_jobs, filter.below, statement, newest);
  return fmt::format("(SELECT * FROM jobs WHERE true{}{})", on_jobs,
                     newest > 0 ? " ORDER BY id DESC" : "");
}

// Whether `job_packs` narrows the search, and no index of `jobs` does better.
bool can_use_packs(const JobFilter& filter) {
  const bool has_own_index = filter.ids || !filter.arrays.empty() || !filter.external_uri.empty() ||
                             !filter.name.empty() || !filter.labels.empty() ||
                             !filter.search.empty();
  return !has_own_index && (filter.among_queues || !filter.queue.empty() ||
                            !filter.job_set.empty() || wants_live_jobs_only(filter));
}

std::string pack_condition(const JobFilter& filter, Statement& statement) {
  std::string sql = queue_and_set_condition(filter, statement);
  if (wants_live_jobs_only(filter)) sql += " AND ended_at IS NULL";
  if (!filter.from.empty()) sql += " AND last_job >= " + statement.bind(filter.from);
  if (!filter.below.empty()) sql += " AND first_job < " + statement.bind(filter.below);
  return sql;
}

// From a quarter on, reading the whole table is quicker, since several processes can share that.
Result<bool> covers_many_packs(Connection& connection, const JobFilter& filter) {
  Statement statement;
  const std::string sql = fmt::format(R"(
    SELECT 1 FROM job_packs WHERE true{} LIMIT 1
    OFFSET (SELECT greatest(reltuples / 4, 1000)::bigint FROM pg_class
            WHERE oid = 'job_packs'::regclass))",
                                      pack_condition(filter, statement));
  bool has_more = false;
  BERTH_TRY(statement.run(connection, sql, [&](Row& /*row*/) { has_more = true; }));
  return has_more;
}

Result<LastTasks> find_last_tasks(Connection& connection, const std::vector<JobId>& arrays) {
  LastTasks found;
  if (arrays.empty()) return found;
  Statement statement;
  const std::string sql =
      "SELECT id, last_task FROM arrays WHERE id = ANY (" + statement.bind_all(arrays) + ")";
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    JobId& last = found[row.id<JobId>()];
    last = row.id<JobId>();
  }));
  return found;
}

}  // namespace

std::string encode_labels(const google::protobuf::Map<std::string, std::string>& labels) {
  std::string text;
  for (const auto& [key, value] : labels) text += fmt::format(",{}={}", key, value);
  return text.empty() ? text : text + ',';
}

std::string select_jobs(const JobFilter& filter, Statement& statement, std::size_t newest) {
  if (!can_use_packs(filter)) return select_from_table(filter, {}, statement, newest);
  const std::string on_packs = pack_condition(filter, statement);
  // OFFSET leaves the planner only a nested loop. That keeps the order, and a LIMIT can cut it
  // short.
  return fmt::format(R"((
    SELECT j.* FROM (SELECT * FROM job_packs WHERE true{} ORDER BY first_job DESC OFFSET 0) p,
    LATERAL (SELECT * FROM jobs WHERE id BETWEEN first_job AND last_job{}{} OFFSET 0) j))",
                     on_packs, job_condition(filter, {}, statement),
                     newest > 0 ? " ORDER BY id DESC" : "");
}

Result<std::string> select_all_jobs(Connection& connection, const JobFilter& filter,
                                    Statement& statement) {
  if (can_use_packs(filter)) {
    BERTH_ASSIGN(const bool is_large, covers_many_packs(connection, filter));
    if (!is_large) return select_jobs(filter, statement);
  }
  BERTH_ASSIGN(const LastTasks known, find_last_tasks(connection, filter.arrays));
  return select_from_table(filter, known, statement, 0);
}

Status run_scan(Connection& connection, const Statement& statement, const std::string& sql,
                const RowReader& read) {
  BERTH_TRY(connection.begin());
  // Compiling takes longer than it saves, and 50,000 groups should not go to disk.
  Status status = connection.run("SET LOCAL jit = off; SET LOCAL work_mem = '32MB'");
  if (status) status = statement.run(connection, sql, read);
  if (status) return connection.commit();
  connection.roll_back();
  return status;
}

std::string select_tasks_to_come(const JobFilter& filter, Statement& statement) {
  const bool wants_others =
      (filter.ids && filter.arrays.empty()) || !filter.external_uri.empty() ||
      !filter.gang_ids.empty() || !filter.pool.empty() || !filter.executor.empty() ||
      !filter.node.empty() || filter.ended_from != Time{} || filter.ended_until != Time{} ||
      (filter.states && std::ranges::count(*filter.states, JobState::queued) == 0);
  if (wants_others) return "SELECT 0";
  std::string sql = queue_and_set_condition(filter, statement);
  sql += description_condition(filter, statement).of_arrays;
  add_equal(sql, "owner", filter.owner, statement);
  if (!filter.arrays.empty()) sql += " AND id = ANY (" + statement.bind_all(filter.arrays) + ")";
  if (!filter.from.empty()) sql += " AND id >= " + statement.bind(filter.from);
  if (!filter.below.empty()) sql += " AND id < " + statement.bind(filter.below);
  return "SELECT sum(tasks - stored_tasks) FROM arrays WHERE ended_at IS NULL" + sql;
}

}  // namespace berth::store
