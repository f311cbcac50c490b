#pragma once

#include "store/batch.h"
#include "store/key_table.h"
#include "store/leadership.h"

namespace berth::store {

// Stores batches for one term of leadership.
class BatchWriter {
 public:
  BatchWriter(Connection& connection, const Term& term) : connection_(connection), term_(term) {}

  // Stores the whole batch in one transaction, and renews the lease. After a failure the outcome
  // is unknown: drop the writer, the connection and all that memory holds.
  //
  // Requires that the batch holds the engine's first word on the jobs of the batch before.
  [[nodiscard]] Status commit(Batch& batch);

 private:
  Connection& connection_;
  Term term_;
  KeyTable keys_;
};

}  // namespace berth::store
