#pragma once

#include "store/batch/batch.h"
#include "store/jobs/new_jobs.h"
#include "store/jobs/place_writer.h"
#include "store/jobs/scheduling_key_writer.h"
#include "store/leader/leadership.h"

namespace berth::store {

// Writes batches for one term of leadership.
class BatchWriter {
 public:
  // Moves the term's counters. Requires a transaction that holds the leader's row, and that the
  // batch has the engine's first word on the jobs of the batch before. The writer must not outlive
  // a transaction that fails.
  [[nodiscard]] Status write(Connection& connection, Batch& batch, Term& term);

 private:
  SchedulingKeyWriter keys_;
  NewJobWriter new_jobs_;
  PlaceWriter places_;
};

}  // namespace berth::store
