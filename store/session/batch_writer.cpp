#include "store/session/batch_writer.h"

#include "store/accounts/bookkeeping.h"
#include "store/history/event_log.h"
#include "store/history/run_output.h"
#include "store/jobs/arrays.h"
#include "store/jobs/conditions.h"
#include "store/jobs/job_writes.h"

namespace berth::store {

namespace {

std::int64_t most_packs_of(const Batch& batch) {
  std::size_t packs = batch.new_jobs() / specs_per_pack + batch.later_tasks.size();
  for (const Submission& submission : batch.submissions) packs += submission.packs.size();
  return static_cast<std::int64_t>(packs);
}

}  // namespace

Status BatchWriter::write(Connection& connection, Batch& batch, Term& term) {
  BERTH_TRY(write_catalog_edits(connection, batch.catalog_edits));
  BERTH_TRY(write_executor_edits(connection, batch.executor_edits));

  keys_.cover_packs_until(term.next_pack + most_packs_of(batch));

  // First, since it may wait for an answer, and what follows need not.
  BERTH_ASSIGN(const PlacesByRun places, places_.find(connection, batch.changes.runs));

  // Postgres works on these while the events and the new jobs are encoded.
  BERTH_TRY(write_job_updates(connection, batch.changes.jobs, places, keys_));
  BERTH_TRY(write_run_updates(connection, batch.changes.runs, keys_));
  BERTH_TRY(account_for_ended_runs(connection, batch.changes.runs));
  term.first_unjudged_pack = term.next_pack;
  BERTH_TRY(write_events(connection, batch, term.next_event_position,
                         [&] { return new_jobs_.write(connection, batch, keys_, term); }));
  BERTH_TRY(write_array_updates(connection, batch.changes.arrays));
  BERTH_TRY(settle_conditions(connection, batch.changes.settled_conditions));
  BERTH_ASSIGN(batch.parent_endings, find_endings(connection, batch.changes.inquiries));
  BERTH_TRY(keys_.write_new_keys(connection));
  return write_run_output(connection, batch);
}

}  // namespace berth::store
