#include "store/history/retention.h"

#include <algorithm>
#include <vector>

#include "store/postgres/sql.h"

namespace berth::store {
namespace {

// With full packs, a step deletes 1,024 jobs, which takes about as long as storing them did.
constexpr int packs_per_step = 16;
constexpr int rows_per_step = 500;

constexpr Duration for_ever{0};

std::string cutoff(Duration age) {
  return fmt::format("now() - {} * interval '1 ms'", age.count());
}

// Runs a statement that gives one row for each thing that it removed, and says if it met its limit.
Result<bool> reaches_limit(Connection& connection, const std::string& sql, int limit) {
  int rows = 0;
  BERTH_TRY(connection.run(sql, {}, [&](const Cells&) { ++rows; }));
  return rows == limit;
}

Status drop_empty_job_sets(Connection& connection, const std::vector<Digest>& job_sets) {
  if (job_sets.empty()) return {};
  Statement statement;
  const std::string sql = fmt::format(R"(
    DELETE FROM job_sets s WHERE id = ANY ({})
    AND NOT EXISTS (SELECT FROM job_packs WHERE job_set = s.id)
    AND NOT EXISTS (SELECT FROM events WHERE job_set = s.id))",
                                      statement.bind_all(job_sets));
  return statement.run(connection, sql);
}

Status drop_empty_arrays(Connection& connection, const std::vector<JobId>& arrays) {
  if (arrays.empty()) return {};
  Statement statement;
  const std::string sql = fmt::format(R"(
    WITH gone AS (
      DELETE FROM arrays a WHERE id = ANY ({}) AND NOT EXISTS (
        SELECT FROM job_packs WHERE job_set = a.job_set AND first_job BETWEEN a.id AND a.last_task)
      RETURNING id)
    DELETE FROM conditions WHERE id = ANY (ARRAY(TABLE gone)))",
                                      statement.bind_all(arrays));
  return statement.run(connection, sql);
}

// A pack that is still needed counts as having ended now, or with its array. It is needed while its
// array is kept, and while a job may yet ask how one of its jobs ended.
Result<bool> prune_jobs(Connection& connection, Duration age) {
  if (age == for_ever) return false;
  const std::string sql = fmt::format(R"(
    WITH due AS MATERIALIZED (
      SELECT p.id, CASE
        WHEN last_job >= (SELECT first_parent FROM conditions WHERE pending ORDER BY 1 LIMIT 1)
         AND EXISTS (SELECT FROM conditions WHERE pending AND first_parent <= last_job
                     AND last_parent >= coalesce(array_id, first_job)) THEN now()
        WHEN a.id IS NOT NULL AND coalesce(a.ended_at, now()) >= {0}
          THEN coalesce(a.ended_at, now()) END AS needed_at
      FROM (SELECT * FROM job_packs WHERE ended_at < {0} ORDER BY ended_at LIMIT {1}) p
      LEFT JOIN arrays a ON a.id = p.array_id),
    kept AS (UPDATE job_packs p SET ended_at = needed_at FROM due
             WHERE p.id = due.id AND needed_at IS NOT NULL),
    packs AS (DELETE FROM job_packs WHERE id = ANY (ARRAY(SELECT id FROM due WHERE needed_at IS NULL))
              RETURNING *),
    gone_specs AS (DELETE FROM spec_packs s USING packs WHERE s.id = packs.id),
    gone_jobs AS (DELETE FROM jobs j USING packs WHERE j.id BETWEEN first_job AND last_job),
    gone_conditions AS (DELETE FROM conditions c USING packs
                        WHERE c.id BETWEEN first_job AND last_job),
    gone_runs AS (DELETE FROM runs r USING packs WHERE r.job BETWEEN first_job AND last_job
                  RETURNING r.id),
    gone_tails AS (DELETE FROM log_tails WHERE run = ANY (ARRAY(TABLE gone_runs))),
    gone_usage AS (DELETE FROM run_usage WHERE run = ANY (ARRAY(TABLE gone_runs)))
    SELECT job_set, array_id FROM due LEFT JOIN packs USING (id))",
                                      cutoff(age), packs_per_step);
  std::vector<Digest> job_sets;
  std::vector<JobId> arrays;
  BERTH_TRY(Statement().run(connection, sql, [&](Row& row) {
    job_sets.push_back(row.id<Digest>());
    if (const auto array = row.id<JobId>(); !array.empty()) arrays.push_back(array);
  }));
  BERTH_TRY(drop_empty_arrays(connection, arrays));
  BERTH_TRY(drop_empty_job_sets(connection, job_sets));
  return job_sets.size() == packs_per_step;
}

Result<bool> free_client_ids(Connection& connection, Duration age) {
  if (age == for_ever) return false;
  const std::string sql = fmt::format(R"(
    WITH packs AS (
      UPDATE job_packs SET has_client_ids = false WHERE id = ANY (ARRAY(
        SELECT id FROM job_packs p WHERE ended_at < {} AND has_client_ids
        AND NOT EXISTS (SELECT FROM arrays WHERE id = p.array_id AND ended_at IS NULL)
        ORDER BY ended_at LIMIT {})) RETURNING *),
    freed AS (UPDATE jobs j SET client_id = NULL FROM packs
              WHERE j.id BETWEEN first_job AND last_job AND client_id IS NOT NULL)
    SELECT 1 FROM packs)",
                                      cutoff(age), packs_per_step);
  return reaches_limit(connection, sql, packs_per_step);
}

Result<bool> prune_log_tails(Connection& connection, Duration age) {
  if (age == for_ever) return false;
  const std::string sql = fmt::format(R"(
    DELETE FROM log_tails WHERE run = ANY (ARRAY(
      SELECT run FROM log_tails WHERE stored_at < {} ORDER BY stored_at LIMIT {})) RETURNING 1)",
                                      cutoff(age), rows_per_step);
  return reaches_limit(connection, sql, rows_per_step);
}

Result<bool> prune_keys(Connection& connection) {
  const std::string sql = fmt::format(R"(
    DELETE FROM scheduling_keys WHERE id = ANY (ARRAY(
      SELECT id FROM scheduling_keys
      WHERE last_pack < coalesce((SELECT min(id) FROM job_packs), (SELECT next_pack FROM leader))
      ORDER BY last_pack LIMIT {})) RETURNING 1)",
                                      rows_per_step);
  return reaches_limit(connection, sql, rows_per_step);
}

// The leader writes a place again each day that it is used. The second day allows for its clock.
Result<bool> prune_places(Connection& connection) {
  const std::string sql = fmt::format(R"(
    DELETE FROM places WHERE id = ANY (ARRAY(
      SELECT id FROM places
      WHERE used_at < (SELECT submitted_at FROM jobs ORDER BY id LIMIT 1) - interval '2 days'
      LIMIT {})) RETURNING 1)",
                                      rows_per_step);
  return reaches_limit(connection, sql, rows_per_step);
}

}  // namespace

Result<bool> Pruner::step(Connection& connection) {
  BERTH_ASSIGN(const bool more_jobs, prune_jobs(connection, keep_.finished_jobs));
  // An id that is kept as long as its job goes with it.
  const bool ids_go_first =
      keep_.finished_jobs == for_ever || keep_.client_ids < keep_.finished_jobs;
  BERTH_ASSIGN(const bool more_ids,
               free_client_ids(connection, ids_go_first ? keep_.client_ids : for_ever));
  BERTH_ASSIGN(const bool more_tails, prune_log_tails(connection, keep_.log_tails));
  BERTH_ASSIGN(const bool more_events, prune_events(connection));
  BERTH_ASSIGN(const bool more_keys, prune_keys(connection));
  if (more_jobs || more_ids || more_tails || more_events || more_keys) return true;
  return prune_places(connection);
}

Duration Pruner::rest() const {
  Duration rest = std::chrono::minutes(10);
  for (const Duration age :
       {keep_.finished_jobs, keep_.client_ids, keep_.log_tails, keep_.events}) {
    if (age != for_ever) rest = std::min(rest, age / 4);
  }
  return rest;
}

// A job set keeps all events from the submission of its oldest live job on, so the sweep must step
// over those.
Result<bool> Pruner::prune_events(Connection& connection) {
  if (keep_.events == for_ever) return false;
  const std::string sql = fmt::format(R"(
    WITH next AS MATERIALIZED (
      SELECT job_set, position, stored_at < {} AS is_old FROM events
      WHERE position > {} ORDER BY position LIMIT {}),
    gone AS (
      DELETE FROM events e USING next
      WHERE is_old AND e.job_set = next.job_set AND e.position = next.position
      AND e.position < coalesce((SELECT first_event FROM job_packs
                                 WHERE job_set = next.job_set AND ended_at IS NULL
                                 ORDER BY first_event LIMIT 1), e.position + 1))
    SELECT job_set, position FROM next WHERE is_old ORDER BY position)",
                                      cutoff(keep_.events), event_position_, rows_per_step);
  std::vector<Digest> job_sets;
  BERTH_TRY(Statement().run(connection, sql, [&](Row& row) {
    job_sets.push_back(row.id<Digest>());
    event_position_ = row.integer();
  }));
  BERTH_TRY(drop_empty_job_sets(connection, job_sets));
  if (job_sets.size() == rows_per_step) return true;
  event_position_ = 0;
  return false;
}

}  // namespace berth::store
