#include "store/accounts/use_sums.h"

#include <absl/container/flat_hash_map.h>

#include "model/run.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

UseKey take_key(Row& row) { return {row.time(), row.text(), row.text(), row.text(), row.text()}; }

// Times are in milliseconds. {0} gives the runs, {1} is the step, {2} and {3} are the bounds, and
// {4} gives a run's labels. Runs with the same first and last step are added up before they are cut
// into steps, so a long run costs no more than a short one. A run's `head` is how much of its first
// step lies before it, and its `tail` how much of its last step lies after.
constexpr std::string_view spans_of_runs = R"(
    SELECT queue, owner, pool, labels, key, a / {1} AS first_step, last_step,
           count(*) AS runs, count(*) FILTER (WHERE a = began) AS begun,
           count(*) FILTER (WHERE a = began AND is_first) AS firsts,
           min(head) AS least_head, sum(head) AS heads, min(tail) AS least_tail, sum(tail) AS tails,
           busy_gpus IS NOT NULL AS is_measured, sum(busy_gpus) AS busy,
           sum(head * busy_gpus) AS busy_heads, sum(tail * busy_gpus) AS busy_tails
    FROM (SELECT r.queue COLLATE "C", r.owner COLLATE "C", r.pool COLLATE "C", {4} COLLATE "C" AS labels,
                 r.key, millis(r.started_at) AS began, least(millis(r.ended_at), {3}) AS ended,
                 NOT EXISTS (SELECT FROM runs WHERE job = r.job AND id < r.id AND pool = r.pool
                             AND started_at IS NOT NULL OFFSET 0) AS is_first,
                 (SELECT total / nullif(samples, 0) FROM run_usage
                  WHERE run = r.id AND resource = 'nvidia.com/gpu') AS busy_gpus
          FROM ({0}) r
          WHERE millis(r.started_at) < {3}
          AND (r.ended_at IS NULL OR millis(r.ended_at) > {2} OR millis(r.started_at) >= {2})
          OFFSET 0) r,
         LATERAL (SELECT greatest(began, {2}) AS a, greatest(ended - 1, began) / {1} AS last_step) ends,
         LATERAL (SELECT a % {1} AS head, (last_step + 1) * {1} - ended AS tail) gaps
    GROUP BY queue, owner, pool, labels, key, first_step, last_step, is_measured)";

// A pack without a running run gives a row of nulls.
static_assert(static_cast<int>(RunState::running) == 2);
constexpr std::string_view running_runs = R"(
    SELECT r.* FROM job_packs p
    LEFT JOIN runs r ON r.job BETWEEN first_job AND last_job AND r.state = 2 AND r.started_at < {}
    WHERE p.ended_at IS NULL)";

// The same for runs that all last until {3}. They can be many, so the lookups are joins, which
// several processes can share as they cannot subqueries. `earliest` is the job's first run to start
// in the pool, if that is another. IS TRUE keeps the planner off the index of ids.
constexpr std::string_view spans_of_running_runs = R"(
    SELECT *, runs * least_tail AS tails, busy * least_tail AS busy_tails FROM (
      SELECT queue, owner, pool, labels, key, a / {1} AS first_step, ({3} - 1) / {1} AS last_step,
             count(*) AS runs, count(*) FILTER (WHERE is_begun) AS begun,
             count(*) FILTER (WHERE is_begun AND is_first) AS firsts,
             greatest(millis(min(started_at)), {2}) % {1} AS least_head, sum(head) AS heads,
             {1} - 1 - ({3} - 1) % {1} AS least_tail, busy_gpus IS NOT NULL AS is_measured,
             sum(busy_gpus) AS busy, sum(head * busy_gpus) AS busy_heads
      FROM (SELECT r.queue COLLATE "C", r.owner COLLATE "C", r.pool COLLATE "C", {4} COLLATE "C" AS labels,
                   r.key, r.started_at, millis(r.started_at) >= {2} AS is_begun,
                   greatest(millis(r.started_at), {2}) AS a,
                   (greatest(millis(r.started_at), {2}) % {1})::int AS head,
                   earliest.id IS NULL AS is_first, total / nullif(samples, 0) AS busy_gpus
            FROM ({0}) r
            LEFT JOIN run_usage ON run = r.id AND resource = 'nvidia.com/gpu'
            LEFT JOIN runs earliest
              ON earliest.job = r.job AND (earliest.id < r.id) IS TRUE AND earliest.pool = r.pool
              AND earliest.started_at IS NOT NULL
              AND NOT EXISTS (SELECT FROM runs WHERE job = earliest.job AND (id < earliest.id) IS TRUE
                              AND pool = earliest.pool AND started_at IS NOT NULL)) r
      GROUP BY queue, owner, pool, labels, key, first_step, is_measured
      HAVING count(started_at) > 0) s)";

// Leaves one plan, whatever the statistics say: the packs are shared out, and each outer join is a
// lookup in an index. Not every version of Postgres has every setting.
constexpr std::string_view plan_as_written = R"(
  SELECT set_config(name, 'off', true) FROM pg_settings
  WHERE name IN ('enable_seqscan', 'enable_bitmapscan', 'enable_hashjoin', 'enable_mergejoin',
                 'enable_material', 'enable_memoize', 'enable_sort');
  SET LOCAL join_collapse_limit = 1;
  SET LOCAL min_parallel_index_scan_size = '16kB'; SET LOCAL min_parallel_table_scan_size = '16kB')";

constexpr std::string_view pieces_of_spans = R"(
  SELECT g.*, (SELECT definition FROM scheduling_keys WHERE id = g.key) FROM (
    SELECT step * {1}, queue, owner, pool, labels, key, min(step * {1} + opens * least_head),
           max((step + 1) * {1} - closes * least_tail), sum(held), sum(opens * firsts),
           sum(runs - opens * begun), sum(held) FILTER (WHERE is_measured),
           sum(busy * {1} - opens * busy_heads - closes * busy_tails)
    FROM spans, generate_series(first_step, last_step) step,
         LATERAL (SELECT (step = first_step)::int AS opens, (step = last_step)::int AS closes) place,
         LATERAL (SELECT runs * {1} - opens * heads - closes * tails AS held) piece
    GROUP BY step, queue, owner, pool, labels, key) g)";

constexpr std::string_view labels_of_run = R"(
  (SELECT coalesce(labels, (SELECT labels FROM arrays WHERE id = array_id)) FROM jobs WHERE id = r.job))";

Result<UseSums> measure_spans(Connection& connection, Statement statement, std::string_view spans,
                              const std::string& runs, const Measurement& how) {
  const std::string step = statement.bind<std::int64_t>(how.step.count());
  const std::string from = statement.bind<std::int64_t>(how.from.time_since_epoch().count());
  const std::string until = statement.bind<std::int64_t>(how.until.time_since_epoch().count());
  const std::string sql = fmt::format(
      fmt::runtime("WITH spans AS (" + std::string(spans) + ")" + std::string(pieces_of_spans)),
      runs, step, from, until, how.has_labels ? labels_of_run : "''::text");
  UseSums sums;
  absl::flat_hash_map<Digest, ResourceList> requests;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    UseKey key = take_key(row);
    const auto [request, is_new] = requests.try_emplace(row.id<Digest>());
    const UseSum times{.first_at = row.time(), .last_at = row.time()};
    const double seconds = row.real() / 1000;
    const double first_runs = row.real();
    const double carried_runs = row.real();
    const double measured_seconds = row.real() / 1000;
    const double busy_gpu_seconds = row.real() / 1000;
    if (is_new) {
      // A run whose key cannot be read still counts as a job, and must not stop the accounts.
      request->second = decode_key(row.bytes()).value_or(SchedulingKey()).request;
      request->second.set(resource::pods, units_per_whole(resource::pods));
    }
    for (const auto& [name, amount] : request->second) {
      key.resource = name;
      UseSum& sum = sums[key];
      sum.add(times);
      sum.amount_seconds += static_cast<double>(amount) * seconds;
      if (name == resource::pods) sum.add({.first_runs = first_runs, .carried_runs = carried_runs});
      if (name != resource::gpu) continue;
      sum.idle_seconds += std::max(static_cast<double>(amount) * measured_seconds -
                                       units_per_counted(name) * busy_gpu_seconds,
                                   0.0);
    }
  }));
  return sums;
}

}  // namespace

void UseSum::add(const UseSum& other, double times) {
  first_at = std::min(first_at, other.first_at);
  last_at = std::max(last_at, other.last_at);
  amount_seconds += times * other.amount_seconds;
  idle_seconds += times * other.idle_seconds;
  first_runs += times * other.first_runs;
  carried_runs += times * other.carried_runs;
}

Result<UseSums> measure_runs(Connection& connection, Statement statement, const std::string& runs,
                             const Measurement& how) {
  return measure_spans(connection, std::move(statement), spans_of_runs, runs, how);
}

Result<UseSums> measure_running_runs(Connection& connection, const Measurement& how) {
  BERTH_TRY(connection.run(std::string(plan_as_written)));
  Statement statement;
  const std::string runs = fmt::format(running_runs, statement.bind(how.until));
  return measure_spans(connection, std::move(statement), spans_of_running_runs, runs, how);
}

std::string select_unsummed_runs(const std::string& condition) {
  return fmt::format(R"(
    SELECT r.* FROM (SELECT unnest(runs) AS run FROM unsummed_runs WHERE {}) u,
    LATERAL (SELECT * FROM runs WHERE id = u.run OFFSET 0) r)",
                     condition);
}

Status read_sums(Connection& connection, const Statement& statement, const SumQuery& query,
                 const std::function<void(const UseKey&, const UseSum&)>& take) {
  const std::string sql =
      fmt::format(R"(
    SELECT millis(since), queue, owner, pool, shown, resource, millis(min(first_at)), millis(max(last_at)),
           sum(amount_seconds), sum(idle_seconds), sum(first_runs),
           sum(carried_runs) FILTER (WHERE start = since)
    FROM (SELECT *, {} AS since, {} AS shown FROM {} WHERE {}) u
    GROUP BY since, queue, owner, pool, shown, resource LIMIT {})",
                  query.start, query.labels, query.table, query.condition,
                  query.most_sums ? std::to_string(*query.most_sums + 1) : "ALL");
  std::size_t sums = 0;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    UseKey key = take_key(row);
    key.resource = row.text();
    take(key, {row.time(), row.time(), row.real(), row.real(), row.real(), row.real()});
    ++sums;
  }));
  if (sums <= query.most_sums.value_or(sums)) return {};
  return fail(ErrorCode::resource_exhausted,
              "the report would add up over {} sums; give fewer keys, one user, or a shorter time",
              *query.most_sums);
}

Status plan_for_lookups(Connection& connection) { return connection.run("SET LOCAL jit = off"); }

}  // namespace berth::store
