#pragma once

#include <deque>
#include <string>
#include <vector>

#include "server/core/commit_loop.h"
#include "server/messages/pool_answers.h"
#include "server/metrics/activity.h"

namespace berth::server {

// A copy of what the gauges need, so that they are worked out without the ledger's lock.
struct Snapshot {
  struct LiveRun {
    Run run;
    JobSetPtr job_set;
    std::string physical_pool;
  };

  Time taken_at;
  Time refreshed_at;
  AssignerCounters assigner;
  std::vector<std::string> pools;
  std::vector<ClusterStanding> clusters;
  std::vector<TemplateStanding> node_templates;
  std::vector<QueueStanding> queues;
  std::vector<QueuedGroup> queued;
  std::vector<SickNode> sick_nodes;
  std::deque<LiveRun> runs;
  std::vector<WindowStanding> windows;
};

// Takes the lock for one part at a time, so its parts may be a few rounds apart. It takes
// the hits of `pool_answers`, unless it fails.
[[nodiscard]] Result<Snapshot> take_snapshot(CommitLoop& loop, PoolAnswers& pool_answers);

// What a standby knows too.
void report_clusters(const Snapshot& snapshot, Samples& samples);
void report_queues(const Snapshot& snapshot, Samples& samples);
void report_sick_nodes(const Snapshot& snapshot, Samples& samples);
void report_windows(const Snapshot& snapshot, Samples& samples);
void report_team(const QueueStanding& queue, Samples& samples);
void report_queued_jobs(const Snapshot& snapshot, std::span<const std::string> primary_pool_order,
                        Samples& samples);
void report_runs(const Snapshot& snapshot, const RunUse& use, Samples& samples);

}  // namespace berth::server
