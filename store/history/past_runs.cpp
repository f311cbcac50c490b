#include "store/history/past_runs.h"

#include "model/run.h"
#include "store/postgres/bulk.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

constexpr int most_past_runs = 10'000;

}  // namespace

Status read_past_runs(Connection& connection, const std::function<void(const PastRun&)>& take) {
  // Each OFFSET keeps a lookup by key from becoming a join that reads a whole table.
  const std::string sql = fmt::format(R"(
    SELECT owner, coalesce(name, (SELECT name FROM arrays WHERE id = array_id)), deadline_seconds,
           gang_cardinality, leased_at, ended_at,
           (SELECT definition FROM scheduling_keys WHERE id = key)
    FROM (
      SELECT DISTINCT ON (j.unit, r.leased_at) j.*, r.leased_at, r.ended_at
      FROM (SELECT job, state, leased_at, started_at, ended_at
            FROM runs ORDER BY id DESC LIMIT {}) r, LATERAL (
        SELECT coalesce(queue || '/' || gang_id, id::text) AS unit, owner, name, array_id,
               deadline_seconds, gang_cardinality, key
        FROM jobs WHERE id = r.job OFFSET 0) j
      WHERE r.state IN ({}, {}) AND r.started_at IS NOT NULL
      ORDER BY j.unit, r.leased_at, r.ended_at DESC) ended
    ORDER BY ended_at)",
                                      most_past_runs, static_cast<int>(RunState::succeeded),
                                      static_cast<int>(RunState::failed));
  return read_binary(connection, {}, sql, [&](BinaryRow& row) {
    PastRun run{.owner = row.text(),
                .name_stem = name_stem(row.view()),
                .limit_seconds = static_cast<std::uint32_t>(row.integer()),
                .members = std::max(1U, static_cast<std::uint32_t>(row.integer()))};
    const Time leased_at = row.time();
    run.length = row.time() - leased_at;
    Result<SchedulingKey> key = decode_key(row.view());
    if (!key) return;
    run.request = std::move(key->request);
    take(run);
  });
}

}  // namespace berth::store
