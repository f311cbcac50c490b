#pragma once

#include <string>

#include "scheduler/answers.h"
#include "scheduler/site.h"
#include "scheduler/verdict.h"

// Words for why a pool cannot take a job.

namespace berth::scheduler {

// Whether the annotation berth/pools of every member allows the pool.
[[nodiscard]] bool allows_pool(const Ask& ask, const Pool& pool);

[[nodiscard]] std::string word_refusal(const Site& site, const Verdict& verdict,
                                       const PoolVerdict& refused);
// One sentence for a job that has no pool.
[[nodiscard]] std::string word_refusals(const PoolAssignment& assignment);

// "2 GPUs, 8 CPUs and 16Gi of memory". The pod slot is left out.
[[nodiscard]] std::string word_amounts(const Site& site, const Amounts& amounts);
// "needs 8 GPUs; BEST 3" for the first resource of which even `most` is short, or else that no
// node has all at once.
[[nodiscard]] std::string word_shortage(const Site& site, const Amounts& need, const Amounts& most,
                                        std::string_view best, std::string_view none);
// "in one cluster", with the uniformity label if there is one.
[[nodiscard]] std::string word_domain(const Ask& ask);

}  // namespace berth::scheduler
