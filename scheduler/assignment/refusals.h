#pragma once

#include <string>

#include "scheduler/answers.h"
#include "scheduler/assignment/verdict.h"
#include "scheduler/sharing/caps.h"
#include "scheduler/state/work_meter.h"

// Words for why a pool cannot take a job.

namespace berth::scheduler {

class RefusalWords {
 public:
  RefusalWords(const Capacity& capacity, const Caps& caps, WorkMeter& work)
      : capacity_(capacity), caps_(caps), work_(work) {}

  [[nodiscard]] std::string of(const Verdict& verdict, const PoolVerdict& refused) const;

 private:
  [[nodiscard]] std::string of_nodes(const Verdict& verdict, const Pool& pool) const;
  [[nodiscard]] std::string of_templates(const Verdict& verdict, const Pool& pool) const;

  const Capacity& capacity_;

  const Caps& caps_;
  WorkMeter& work_;
};

// One sentence for a job that has no pool.
[[nodiscard]] std::string word_refusals(const PoolAssignment& assignment);

// "2 GPUs, 8 CPUs and 16Gi of memory". The pod slot is left out.
[[nodiscard]] std::string word_amounts(const nodedb::ResourceSlots& slots, const Amounts& amounts);
// "needs 8 GPUs; BEST 3" for the first resource of which even `most` is short, or else that no
// node has all at once.
[[nodiscard]] std::string word_shortage(const nodedb::ResourceSlots& slots, const Amounts& need,
                                        const Amounts& most, std::string_view best,
                                        std::string_view none);
// "in one cluster" or "in one block", with all else that binds members to each other.
[[nodiscard]] std::string word_domain(const PodGroup& group);

}  // namespace berth::scheduler
