#pragma once

#include <vector>

#include "scheduler/plan/plan.h"
#include "scheduler/queueing/arrivals.h"
#include "scheduler/sharing/share_tree.h"

namespace berth::scheduler {

// How the queues stand, for tables and metrics.
class QueueStandings {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    const Queues& queues;
    const Capacity& capacity;
    const Usage& usage;
    const Caps& caps;
    const Budgets& budgets;
    ShareTree& shares;
    const Arrivals& arrivals;
    Lines& lines;
    const Plan& plan;
  };

  explicit QueueStandings(const Parts& parts) : parts_(parts) {}

  [[nodiscard]] std::uint64_t queued_jobs(const Queue& queue) const;
  // Null lists all.
  [[nodiscard]] std::vector<QueueStanding> list(const Queue* only);
  [[nodiscard]] std::vector<QueuedGroup> group_queued_jobs();

 private:
  // The leaders of queued jobs that are parked or have claims.
  [[nodiscard]] std::vector<const Job*> find_outside_lanes() const;
  [[nodiscard]] bool is_guaranteed(const Lane& lane) const;
  void add_groups(const Queue& queue, const Verdict& verdict, std::uint64_t units,
                  std::vector<Time> times, std::vector<QueuedGroup>& groups) const;

  const Parts parts_;
};

}  // namespace berth::scheduler
