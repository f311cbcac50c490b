#pragma once

#include <set>
#include <span>

#include "store/batch/batch.h"
#include "store/jobs/scheduling_key_writer.h"
#include "store/leader/leadership.h"

namespace berth::store {

// Queues with client ids.
using ClientIds = std::set<std::pair<std::string, std::string>>;

// Those of the submission's that stored jobs have already.
[[nodiscard]] Result<ClientIds> find_client_ids(Connection& connection,
                                                const Submission& submission);

// The step of a batch that stores submissions and later tasks, with their specs, job sets, arrays
// and conditions.
class NewJobWriter {
 public:
  // Gives each job its spec id, and marks those whose queue and client id match a stored job or an
  // earlier one in the batch. This is exact because only the leader writes.
  [[nodiscard]] Status write(Connection& connection, Batch& batch, SchedulingKeyWriter& keys,
                             Term& term);

 private:
  // Repeats come in waves, as after a change of leader.
  static constexpr int batches_per_wave = 20;

  int batches_of_wave_left_ = batches_per_wave;
};

}  // namespace berth::store
