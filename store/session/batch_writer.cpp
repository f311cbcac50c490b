#include "store/session/batch_writer.h"

#include "store/history/event_log.h"
#include "store/history/run_output.h"
#include "store/jobs/job_writes.h"

namespace berth::store {

Status BatchWriter::write(Connection& connection, Batch& batch, Term& term) {
  BERTH_TRY(write_catalog_edits(connection, batch.catalog_edits));
  BERTH_TRY(write_executor_edits(connection, batch.executor_edits));

  std::int64_t last_pack = term.next_pack;
  for (const Submission& submission : batch.submissions) last_pack += std::ssize(submission.packs);
  keys_.cover_packs_until(last_pack);

  term.first_unjudged_pack = term.next_pack;
  BERTH_TRY(new_jobs_.write(connection, batch.submissions, keys_, term));
  BERTH_TRY(write_job_updates(connection, batch.changes.jobs, keys_));
  BERTH_TRY(write_run_updates(connection, batch.changes.runs, keys_));
  BERTH_TRY(keys_.write_new_keys(connection));
  BERTH_TRY(write_run_output(connection, batch));
  return write_events(connection, batch, term.next_event_position);
}

}  // namespace berth::store
