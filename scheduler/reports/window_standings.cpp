#include "scheduler/reports/window_standings.h"

namespace berth::scheduler {
namespace {

constexpr std::size_t most_jobs_named = 20;

void count_node(const jobdb::JobDb& jobs, const Runs& runs, const Node& node,
                WindowStanding& standing) {
  ++standing.nodes;
  for (const Ref ref : node.runs) {
    const Allocation& run = runs[ref];
    if (run.phase != Phase::live || run.job == no_ref) continue;
    const Time began = std::max(run.run.leased_at, run.run.started_at);
    if (expected_end(began, jobs[run.job].deadline_seconds) <= standing.window.from) continue;
    if (++standing.runs_in_the_way <= most_jobs_named)
      standing.jobs_in_the_way.push_back(run.run.job);
  }
}

}  // namespace

std::vector<WindowStanding> window_standings(const jobdb::JobDb& jobs, const Capacity& capacity,
                                             const Runs& runs) {
  std::vector<WindowStanding> standings;
  for (const MaintenanceWindow& window : capacity.maintenance().windows()) {
    if (window.until > capacity.now()) standings.push_back({window});
  }
  if (standings.empty()) return standings;
  for (const auto& [cluster_name, cluster] : capacity.fleet().clusters()) {
    for (const auto& [name, node] : cluster->nodes) {
      if (!node.in_maintenance && node.closes_at == Time::max()) continue;
      for (WindowStanding& standing : standings) {
        if (Maintenance::covers(standing.window, node)) count_node(jobs, runs, node, standing);
      }
    }
  }
  return standings;
}

}  // namespace berth::scheduler
