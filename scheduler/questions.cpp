#include "scheduler/questions.h"

#include "scheduler/dry_run.h"

namespace berth {

PoolQuery::PoolQuery(std::string queue, const std::vector<JobTraits>& jobs)
    : queue(std::move(queue)), answers(jobs.size()), units(scheduler::to_units(jobs)) {}
PoolQuery::PoolQuery(PoolQuery&&) noexcept = default;
PoolQuery::~PoolQuery() = default;

DryRun::DryRun(std::string queue, std::vector<JobTraits> jobs)
    : queue(std::move(queue)),
      jobs(std::move(jobs)),
      outcomes(this->jobs.size()),
      progress(std::make_unique<scheduler::DryRunProgress>(scheduler::to_units(this->jobs))) {}
DryRun::DryRun(DryRun&&) noexcept = default;
DryRun::~DryRun() = default;

}  // namespace berth
