#include "store/jobs/job_writes.h"

#include <absl/container/flat_hash_map.h>

#include "model/text.h"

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

std::string final_reason(const JobUpdate& update) {
  if (update.failure) return clean_text(update.failure->message);
  return update.request ? update.request->reason : "";
}

}  // namespace

Status write_job_updates(Connection& connection, std::span<const JobUpdate> updates,
                         SchedulingKeyWriter& keys) {
  const auto carry_over = [](const JobUpdate& earlier, JobUpdate& later) {
    if (later.latest_run.empty()) later.latest_run = earlier.latest_run;
    if (!later.new_key) later.new_key = earlier.new_key;
  };
  Rows<JobId, int32_t, bool, bool, int32_t, int32_t, int32_t, Time, int64_t, RunId, Digest,
       OptionalText, OptionalText>
      rows;
  bool ends_jobs = false;
  for (const JobUpdate& update : latest_updates(updates, std::mem_fn(&JobUpdate::id), carry_over)) {
    const JobProgress& progress = update.progress;
    ends_jobs = ends_jobs || is_final(progress.state);
    rows.add(update.id, static_cast<int32_t>(progress.state), !is_final(progress.state),
             progress.awaiting_verdict, progress.failed_attempts, progress.policy_retries,
             progress.returns, progress.not_before, update.priority, update.latest_run,
             update.new_key ? keys.id_of(update.new_key) : Digest{}, {final_reason(update)},
             {update.request ? std::string_view(update.request->user) : ""});
  }
  const std::string update = R"(
    UPDATE jobs j
    SET state = u.state, live = u.live, awaiting_verdict = u.awaiting_verdict,
        failed_attempts = u.failed_attempts, policy_retries = u.policy_retries,
        returns = u.returns, not_before = u.not_before, priority = u.priority,
        latest_run = coalesce(u.latest_run, j.latest_run), key = coalesce(u.key, j.key),
        reason = u.reason, cancelled_by = u.cancelled_by,
        changed_at = CASE WHEN u.state = j.state THEN j.changed_at ELSE now() END
    FROM ({rows}) u (id, state, live, awaiting_verdict, failed_attempts, policy_retries, returns,
                     not_before, priority, latest_run, key, reason, cancelled_by)
    WHERE j.id = u.id)";
  if (!ends_jobs) return rows.run(connection, update);
  return rows.run(connection, "WITH changed AS (" + update + R"( RETURNING j.spec, j.live)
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
       std::string, std::string>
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
              run.scheduled_priority, place.address.executor, place.address.node, place.pool);
  }
  BERTH_TRY(added.run(connection, R"(
    INSERT INTO runs (job, id, state, pending_at, started_at, ended_at, failure, key,
                      executor_instance, leased_at, scheduled_priority, executor, node, pool,
                      queue, owner)
    SELECT u.*, j.queue, j.owner FROM ({rows}) u (job) JOIN jobs j ON j.id = u.job)"));
  return changed.run(connection, R"(
    UPDATE runs r
    SET state = u.state, pending_at = u.pending_at, started_at = u.started_at,
        ended_at = u.ended_at, failure = u.failure
    FROM ({rows}) u (id, state, pending_at, started_at, ended_at, failure) WHERE r.id = u.id)");
}

}  // namespace berth::store
