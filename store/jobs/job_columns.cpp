#include "store/jobs/job_columns.h"

#include "model/past_run.h"
#include "model/text.h"

namespace berth::store {
namespace {

using std::int32_t;
using std::int64_t;
using New = const NewJobRow&;
using Changed = const ChangedJobRow&;
using Live = LiveJobRow&;
using Cell = BinaryRow&;

std::optional<std::string> final_reason(const JobUpdate& update) {
  std::string reason;
  if (update.failure) {
    reason = clean_text(update.failure->message);
  } else if (update.request) {
    reason = update.request->reason;
  }
  return reason.empty() ? std::nullopt : std::optional(std::move(reason));
}

JobExtras extras_of(Changed row) { return row.update.extras.value_or(JobExtras()); }

// COPY converts nothing, so `insert` must give exactly the column's type.
constexpr auto all_job_columns = std::to_array<JobColumn>({
    {.name = "id",
     .insert = [](New row) { return row.job.id; },
     .load = [](Cell cell, Live row) { row.job.id = cell.id<JobId>(); }},
    {.name = "job_set", .insert = [](New row) { return row.job_set; }},
    {.name = "queue", .insert = [](New row) { return std::string_view(row.job.job_set->queue); }},
    {.name = "owner",
     .insert = [](New row) { return OptionalText{row.owner}; },
     .load = [](Cell cell, Live row) { row.owner = cell.view(); }},
    {.name = "client_id", .insert = [](New row) { return OptionalText{row.submitted.client_id}; }},
    {.name = "external_uri",
     .insert = [](New row) { return OptionalText{row.submitted.external_uri}; }},
    {.name = "submitted_at", .insert = [](New row) { return row.job.id.made_at(); }},
    {.name = "spec",
     .insert = [](New row) { return static_cast<int64_t>(row.job.spec); },
     .load = [](Cell cell, Live row) { row.job.spec = static_cast<SpecId>(cell.integer()); }},

    // What the job asks for.
    {.name = "key",
     .insert = [](New row) { return row.key; },
     .update = [](Changed row) { return row.key; },
     .update_as = "coalesce(u.key, j.key)",
     .load = [](Cell cell, Live row) { row.key = cell.id<Digest>(); }},
    {.name = "priority",
     .insert = [](New row) -> int64_t { return row.job.traits.priority; },
     .update = [](Changed row) -> int64_t { return row.update.priority; },
     .load = [](Cell cell, Live row) { row.job.traits.priority = cell.integer(); }},
    {.name = "deadline_seconds",
     .insert = [](New row) -> int64_t { return row.job.traits.deadline_seconds; },
     .load = [](Cell cell, Live row) { row.job.traits.deadline_seconds = cell.integer(); }},
    {.name = "fail_fast",
     .insert = [](New row) { return row.job.traits.fail_fast; },
     .load = [](Cell cell, Live row) { row.job.traits.fail_fast = cell.flag(); }},
    {.name = "requeue_if_preempted",
     .insert = [](New row) { return row.job.traits.requeue_if_preempted; },
     .load = [](Cell cell, Live row) { row.job.traits.requeue_if_preempted = cell.flag(); }},
    {.name = "gang_id",
     .insert = [](New row) { return OptionalText{row.gang.id}; },
     .load = [](Cell cell, Live row) { row.gang.id = cell.view(); }},
    {.name = "gang_cardinality",
     .insert = [](New row) { return static_cast<int32_t>(row.gang.cardinality); },
     .load = [](Cell cell, Live row) { row.gang.cardinality = cell.integer(); }},
    {.name = "gang_uniformity_label",
     .insert = [](New row) { return OptionalText{row.gang.uniformity_label}; },
     .load = [](Cell cell, Live row) { row.gang.uniformity_label = cell.view(); }},

    // How it is found, and its extras.
    {.name = "name",
     .insert = [](New row) { return OptionalText{row.submitted.name}; },
     .load = [](Cell cell, Live row) { row.job.traits.name_stem = name_stem(cell.view()); },
     .is_rare = true},
    {.name = "labels",
     .insert = [](New row) { return OptionalText{row.submitted.labels}; },
     .is_rare = true},
    {.name = "array_id", .insert = [](New row) { return row.array; }, .is_rare = true},
    {.name = "array_index", .insert = [](New row) { return row.array_index; }, .is_rare = true},
    {.name = "held",
     .insert = [](New row) { return row.job.traits.extras.held; },
     .update = [](Changed row) { return extras_of(row).held; },
     .load = [](Cell cell, Live row) { row.job.traits.extras.held = cell.flag(); },
     .is_rare = true},
    {.name = "promotion",
     .update = [](Changed row) -> int64_t { return extras_of(row).promotion; },
     .load = [](Cell cell, Live row) { row.job.traits.extras.promotion = cell.integer(); },
     .is_rare = true},
    {.name = "retries_left",
     .insert = [](New row) -> int32_t { return row.job.traits.extras.retries_left; },
     .update = [](Changed row) -> int32_t { return extras_of(row).retries_left; },
     .load = [](Cell cell, Live row) { row.job.traits.extras.retries_left = cell.integer(); },
     .is_rare = true},
    {.name = "limit_requeues_left",
     .insert = [](New row) -> int32_t { return row.job.traits.extras.limit_requeues_left; },
     .update = [](Changed row) -> int32_t { return extras_of(row).limit_requeues_left; },
     .load = [](Cell cell,
                Live row) { row.job.traits.extras.limit_requeues_left = cell.integer(); },
     .is_rare = true},

    // How far it has come.
    {.name = "state",
     .update = [](Changed row) { return static_cast<int32_t>(row.update.progress.state); },
     .load = [](Cell cell, Live row) { row.progress.state = JobState(cell.integer()); }},
    {.name = "live", .update = [](Changed row) { return !is_final(row.update.progress.state); }},
    {.name = "changed_at",
     .update_as = "CASE WHEN u.state = j.state THEN j.changed_at ELSE now() END"},
    {.name = "latest_run",
     .update = [](Changed row) { return row.latest_run; },
     .update_as = "coalesce(u.latest_run, j.latest_run)",
     .load = [](Cell cell, Live row) { row.latest_run = cell.id<RunId>(); }},
    {.name = "pool_place",
     .update = [](Changed row) { return row.pool_place; },
     .update_as = "coalesce(u.pool_place, j.pool_place)"},
    {.name = "node_place",
     .update = [](Changed row) { return row.node_place; },
     .update_as = "coalesce(u.node_place, j.node_place)"},
    {.name = "awaiting_verdict",
     .update = [](Changed row) { return row.update.progress.awaiting_verdict; },
     .load = [](Cell cell, Live row) { row.progress.awaiting_verdict = cell.flag(); }},
    {.name = "failed_attempts",
     .update = [](Changed row) -> int32_t { return row.update.progress.failed_attempts; },
     .load = [](Cell cell, Live row) { row.progress.failed_attempts = cell.integer(); }},
    {.name = "policy_retries",
     .update = [](Changed row) -> int32_t { return row.update.progress.policy_retries; },
     .load = [](Cell cell, Live row) { row.progress.policy_retries = cell.integer(); }},
    {.name = "returns",
     .update = [](Changed row) -> int32_t { return row.update.progress.returns; },
     .load = [](Cell cell, Live row) { row.progress.returns = cell.integer(); }},
    {.name = "not_before",
     .update = [](Changed row) { return row.update.progress.not_before; },
     .load = [](Cell cell, Live row) { row.progress.not_before = cell.time(); }},
    {.name = "reason", .update = [](Changed row) { return final_reason(row.update); }},
    {.name = "cancelled_by",
     .update =
         [](Changed row) {
           return row.update.request ? OptionalText{row.update.request->user} : OptionalText{};
         }},
});

}  // namespace

std::span<const JobColumn> job_columns() { return all_job_columns; }

}  // namespace berth::store
