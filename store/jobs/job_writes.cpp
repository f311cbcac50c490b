#include "store/jobs/job_writes.h"

#include <absl/container/flat_hash_map.h>

#include "store/jobs/job_rows.h"

namespace berth::store {
namespace {

using std::int32_t;
using std::int64_t;

// Folds the updates of each subject into one, in the order of first appearance.
template <typename Update, typename IdOf, typename CarryOver>
std::vector<Update> latest_updates(std::span<const Update> updates, IdOf id_of,
                                   CarryOver carry_over) {
  std::vector<Update> latest;
  absl::flat_hash_map<std::decay_t<std::invoke_result_t<IdOf, const Update&>>, std::size_t> places;
  places.reserve(updates.size());
  for (const Update& update : updates) {
    const auto [place, added] = places.try_emplace(id_of(update), latest.size());
    if (added) {
      latest.push_back(update);
    } else {
      Update& kept = latest[place->second];
      carry_over(std::exchange(kept, update), kept);
    }
  }
  return latest;
}

}  // namespace

Status write_job_updates(Connection& connection, std::span<const JobUpdate> updates,
                         const PlacesByRun& places, SchedulingKeyWriter& keys) {
  const auto carry_over = [](const JobUpdate& earlier, JobUpdate& later) {
    if (later.latest_run.empty()) later.latest_run = earlier.latest_run;
    if (!later.new_key) later.new_key = earlier.new_key;
  };
  const bool has_extras =
      std::ranges::any_of(updates, [](const JobUpdate& each) { return each.extras.has_value(); });
  JobUpdates rows(has_extras ? RareColumns::included : RareColumns::left_out);
  bool ends_jobs = false;
  for (const JobUpdate& update : latest_updates(updates, std::mem_fn(&JobUpdate::id), carry_over)) {
    ends_jobs = ends_jobs || is_final(update.progress.state);
    ChangedJobRow row{update, update.new_key ? keys.id_of(update.new_key) : Digest{}};
    if (const auto found = places.find(update.latest_run); found != places.end()) {
      row.pool_place = found->second.pool;
      row.node_place = found->second.node;
    }
    rows.add(row);
  }
  const std::string& update = rows.statement();
  if (!ends_jobs) return std::move(rows).run(connection, update);
  return std::move(rows).run(connection,
                             "WITH changed AS (" + update + R"( RETURNING j.spec, j.live)
    UPDATE job_packs p
    SET live_jobs = live_jobs - ended.jobs,
        ended_at = CASE live_jobs WHEN ended.jobs THEN now() END
    FROM (SELECT spec / 64 AS pack, count(*) AS jobs FROM changed WHERE NOT live GROUP BY 1) ended
    WHERE p.id = ended.pack)");
}

Status write_run_updates(Connection& connection, std::span<const RunUpdate> updates,
                         SchedulingKeyWriter& keys) {
  const auto id_of = [](const RunUpdate& update) { return update.run.id; };
  const auto carry_over = [](const RunUpdate& earlier, RunUpdate& later) {
    later.is_new = earlier.is_new;
  };
  Rows<JobId, RunId, int32_t, Time, Time, Time, Bytes, Digest, int64_t, Time, int32_t, std::string,
       std::string, std::string, OptionalText>
      added;
  Rows<RunId, int32_t, Time, Time, Time, Bytes> changed;
  for (const auto& [run, is_new, failure] : latest_updates(updates, id_of, carry_over)) {
    const auto state = static_cast<int32_t>(run.state);
    const std::string cause = failure ? to_message(*failure).SerializeAsString() : "";
    if (!is_new) {
      changed.add(run.id, state, run.pending_at, run.started_at, run.ended_at, {cause});
      continue;
    }
    const Placement& place = *run.placement;
    added.add(run.job, run.id, state, run.pending_at, run.started_at, run.ended_at, {cause},
              keys.id_of(run.key), static_cast<int64_t>(run.executor_instance), run.leased_at,
              run.scheduled_priority, place.address.executor, place.address.node, place.pool,
              {encode_gpus(place.gpus)});
  }
  BERTH_TRY(added.run(connection, R"(
    INSERT INTO runs (job, id, state, pending_at, started_at, ended_at, failure, key,
                      executor_instance, leased_at, scheduled_priority, executor, node, pool,
                      gpus, queue, owner)
    SELECT u.*, j.queue, j.owner FROM ({rows}) u (job) JOIN jobs j ON j.id = u.job)"));
  return changed.run(connection, R"(
    UPDATE runs r
    SET state = u.state, pending_at = u.pending_at, started_at = u.started_at,
        ended_at = u.ended_at, failure = u.failure
    FROM ({rows}) u (id, state, pending_at, started_at, ended_at, failure) WHERE r.id = u.id)");
}

}  // namespace berth::store
