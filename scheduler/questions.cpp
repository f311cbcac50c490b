#include "scheduler/questions.h"

#include "scheduler/dry_run.h"

namespace berth {

PoolQuery::PoolQuery(std::string queue, const std::vector<JobTraits>& jobs)
    : queue(std::move(queue)), answers(jobs.size()), units(scheduler::to_units(jobs)) {}
PoolQuery::PoolQuery(PoolQuery&&) noexcept = default;
PoolQuery::~PoolQuery() = default;

DryRun::DryRun(std::string queue, const std::vector<JobTraits>& jobs)
    : DryRun({std::move(queue)}, std::vector<std::size_t>(jobs.size()), jobs) {}
DryRun::DryRun(std::vector<std::string> queues, std::vector<std::size_t> queue_of,
               std::vector<JobTraits> jobs)
    : queues(std::move(queues)),
      queue_of(std::move(queue_of)),
      jobs(std::move(jobs)),
      outcomes(this->jobs.size()),
      progress(std::make_unique<scheduler::DryRunProgress>(
          scheduler::to_units(this->jobs, this->queue_of))) {}
DryRun::DryRun(DryRun&&) noexcept = default;
DryRun::~DryRun() = default;

}  // namespace berth
