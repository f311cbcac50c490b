#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "scheduler/answers.h"

// Questions about jobs that were never submitted. They may be large, so `Engine::advance` answers
// them a part at a time. Making one needs no engine, and so no lock.

namespace berth {

namespace scheduler {
struct AskedUnit;
struct DryRunProgress;
}  // namespace scheduler

// Which pools each job belongs in. The queue's caps count if it exists.
struct PoolQuery {
  PoolQuery(std::string queue, const std::vector<JobTraits>& jobs);
  PoolQuery(PoolQuery&&) noexcept;
  ~PoolQuery();

  std::string queue;
  // In the order of the jobs.
  std::vector<PoolAssignment> answers;

  std::vector<scheduler::AskedUnit> units;
  std::size_t units_done = 0;
};

// What would happen if the jobs were submitted now.
struct DryRun {
  DryRun(std::string queue, const std::vector<JobTraits>& jobs);
  DryRun(std::vector<std::string> queues, std::vector<std::size_t> queue_of,
         std::vector<JobTraits> jobs);
  DryRun(DryRun&&) noexcept;
  ~DryRun();

  // No name comes twice.
  std::vector<std::string> queues;
  // Each job's place among them.
  std::vector<std::size_t> queue_of;
  std::vector<JobTraits> jobs;
  // In the order of the jobs.
  std::vector<DryRunOutcome> outcomes;

  std::unique_ptr<scheduler::DryRunProgress> progress;
};

}  // namespace berth
