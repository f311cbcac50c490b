#pragma once

#include "jobdb/journal.h"
#include "scheduler/state/runs/runs.h"

namespace berth::scheduler {

// Turns claims into runs, and runs into orders for executors.
class Leases {
 public:
  Leases(jobdb::JobDb& jobs, jobdb::Journal& journal, const Capacity& capacity, Runs& runs,
         std::uint64_t seed)
      : jobs_(jobs), journal_(journal), capacity_(capacity), runs_(runs), run_ids_(seed) {}

  // The job, with its gang, must have a claim whose room is there.
  void open(const Job& leader);
  // The run must be live.
  void send(const Allocation& run);

 private:
  [[nodiscard]] const std::shared_ptr<const Placement>& placement_of(const Allocation& claim);

  jobdb::JobDb& jobs_;
  jobdb::Journal& journal_;
  const Capacity& capacity_;
  Runs& runs_;
  IdSource run_ids_;
  std::shared_ptr<const Placement> last_placement_;
};

}  // namespace berth::scheduler
