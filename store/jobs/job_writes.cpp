#include "store/jobs/job_writes.h"

#include <absl/container/flat_hash_map.h>

#include "store/jobs/job_rows.h"

namespace berth::store {
namespace {

using std::int32_t;
using std::int64_t;

// What one batch did to a job or a run.
template <typename Update>
struct Folded {
  const Update* first;
  const Update* last;
};

// In the order of first appearance. `see` is shown every update with the place of its subject.
template <typename Update, typename IdOf, typename See>
std::vector<Folded<Update>> fold_updates(std::span<const Update> updates, IdOf id_of, See see) {
  std::vector<Folded<Update>> folded;
  absl::flat_hash_map<std::decay_t<std::invoke_result_t<IdOf, const Update&>>, std::size_t> places;
  places.reserve(updates.size());
  for (const Update& update : updates) {
    const auto [place, added] = places.try_emplace(id_of(update), folded.size());
    if (added) folded.push_back({&update});
    folded[place->second].last = &update;
    see(update, place->second);
  }
  return folded;
}

Status count_ended_jobs(Connection& connection, const std::map<int64_t, int32_t>& ended_by_pack) {
  Rows<int64_t, int32_t> rows;
  for (const auto& [pack, jobs] : ended_by_pack) rows.add(pack, jobs);
  return rows.run(connection, R"(
    UPDATE job_packs p
    SET live_jobs = live_jobs - ended.jobs,
        ended_at = CASE live_jobs WHEN ended.jobs THEN now() END
    FROM ({rows}) ended (pack, jobs) WHERE p.id = ended.pack)");
}

}  // namespace

Status write_job_updates(Connection& connection, std::span<const JobUpdate> updates,
                         const PlacesByRun& places, SchedulingKeyWriter& keys) {
  // An update leaves these as they are unless it names them.
  struct Kept {
    RunId latest_run;
    const KeyPtr* new_key = nullptr;
  };
  std::vector<Kept> kept(updates.size());
  bool has_extras = false;
  const auto jobs =
      fold_updates(updates, std::mem_fn(&JobUpdate::id), [&](const JobUpdate& each, auto place) {
        if (!each.latest_run.empty()) kept[place].latest_run = each.latest_run;
        if (each.new_key) kept[place].new_key = &each.new_key;
        has_extras = has_extras || each.extras.has_value();
      });

  JobUpdates rows(has_extras ? RareColumns::included : RareColumns::left_out);
  std::map<int64_t, int32_t> ended_by_pack;
  for (std::size_t place = 0; place < jobs.size(); ++place) {
    const JobUpdate& update = *jobs[place].last;
    const auto [latest_run, new_key] = kept[place];
    if (is_final(update.progress.state)) ++ended_by_pack[pack_of(update.spec)];
    ChangedJobRow row{update, latest_run, new_key != nullptr ? keys.id_of(*new_key) : Digest{}};
    if (const auto found = places.find(latest_run); found != places.end()) {
      row.pool_place = found->second.pool;
      row.node_place = found->second.node;
    }
    rows.add(row);
  }
  BERTH_TRY(std::move(rows).write(connection));
  return count_ended_jobs(connection, ended_by_pack);
}

Status write_run_updates(Connection& connection, std::span<const RunUpdate> updates,
                         SchedulingKeyWriter& keys) {
  const auto id_of = [](const RunUpdate& update) { return update.run.id; };
  CopiedRows added;
  Rows<RunId, std::int16_t, Time, Time, Time, Bytes> changed;
  for (const auto [first, last] : fold_updates(updates, id_of, [](const auto&, auto) {})) {
    const Run& run = last->run;
    const auto state = static_cast<std::int16_t>(run.state);
    const std::string cause = last->failure ? to_message(*last->failure).SerializeAsString() : "";
    if (!first->is_new) {
      changed.add(run.id, state, run.pending_at, run.started_at, run.ended_at, {cause});
      continue;
    }
    const Placement& place = *run.placement;
    added.add(run.job, run.id, state, run.pending_at, run.started_at, run.ended_at, Bytes{cause},
              keys.id_of(run.key), static_cast<int64_t>(run.executor_instance), run.leased_at,
              run.scheduled_priority, place.address.executor, place.address.node, place.pool,
              OptionalText{encode_gpus(place.gpus)}, first->job_set->queue,
              OptionalText{*first->owner});
  }
  BERTH_TRY(std::move(added).copy_into(connection, R"(
    runs (job, id, state, pending_at, started_at, ended_at, failure, key, executor_instance,
          leased_at, scheduled_priority, executor, node, pool, gpus, queue, owner))"));
  return changed.run(connection, R"(
    UPDATE runs r
    SET state = u.state, pending_at = u.pending_at, started_at = u.started_at,
        ended_at = u.ended_at, failure = u.failure
    FROM ({rows}) u (id, state, pending_at, started_at, ended_at, failure) WHERE r.id = u.id)");
}

}  // namespace berth::store
