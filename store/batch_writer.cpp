#include "store/batch_writer.h"

#include "store/event_log.h"
#include "store/job_writes.h"
#include "store/run_output.h"

namespace berth::store {

Status BatchWriter::commit(Batch& batch) {
  BERTH_TRY(begin_as_leader(connection_, term_));
  BERTH_TRY(write_catalog_edits(connection_, batch.catalog_edits));
  BERTH_TRY(write_executor_edits(connection_, batch.executor_edits));

  term_.first_unjudged_pack = term_.next_spec_pack;
  BERTH_TRY(mark_duplicates(connection_, batch.submissions));
  BERTH_TRY(write_spec_packs(connection_, batch.submissions, term_.next_spec_pack));
  BERTH_TRY(write_new_jobs(connection_, batch.submissions, keys_));
  BERTH_TRY(write_job_updates(connection_, batch.changes.jobs, keys_));
  BERTH_TRY(write_run_updates(connection_, batch.changes.runs, keys_));
  BERTH_TRY(keys_.write_new_keys(connection_));

  BERTH_TRY(write_run_output(connection_, batch));
  BERTH_TRY(write_events(connection_, batch, term_.next_event_position));
  return commit_as_leader(connection_, term_,
                          {.catalog_changed = !batch.catalog_edits.empty(),
                           .executors_changed = !batch.executor_edits.empty()});
}

}  // namespace berth::store
