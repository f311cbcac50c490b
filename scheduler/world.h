#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <absl/container/btree_set.h>

#include "jobdb/journal.h"
#include "scheduler/holdings.h"
#include "scheduler/lines.h"

namespace berth::scheduler {

// What a short run still counts for in its queue's share.
struct Penalty {
  Pool* pool = nullptr;
  Queue* queue = nullptr;
  Amounts charge;
};

struct PendingEviction {
  Job* victim = nullptr;
  JobId for_job;
  std::string grounds;
  bool is_free = false;
};

// All that the engine knows. Its parts keep their own invariants; the rules that join them are the
// functions of this folder.
//
// A queued job is in exactly one of these places: its queue's arrivals, a lane, a claim, or
// `parked`.
struct World {
  World(SchedulingConfig config, std::uint64_t seed, Time now)
      : site(std::move(config), now), run_ids(seed) {}

  Site site;
  IdSource run_ids;
  jobdb::JobDb jobs;
  jobdb::Journal journal{jobs};
  Assigner assigner{site};
  Holdings holdings{site};
  Lines lines{site, jobs, assigner};
  std::map<std::string, RetryPolicy, std::less<>> retry_policies;

  // The queues that have arrivals, by id.
  std::set<std::uint32_t> queues_with_arrivals;
  // Jobs that wait for a time: the end of a back-off, or of their gang's patience. Entries of
  // jobs that have moved on are skipped.
  absl::btree_set<std::pair<Time, JobId>> parked;
  // The leaders of the jobs and gangs that have claims, oldest first. Likewise.
  std::vector<jobdb::Ticket> claimants;
  // Empty between rounds.
  std::vector<PendingEviction> evictions;
  // Runs that are stopping, by when they are overdue.
  absl::btree_set<std::pair<Time, RunId>> stop_deadlines;
  std::multimap<Time, Penalty> penalties;
  // When a rate limit next lets a waiting job start.
  std::optional<Time> rate_allows_at;
  std::uint64_t reservations_made = 0;
  // Jobs, lanes and runs that rounds have looked at.
  std::uint64_t work = 0;

  [[nodiscard]] Time now() const { return site.now(); }
  [[nodiscard]] Queue& queue_of(const Job& job) { return site.queue(jobs.queue_id(job)); }

  [[nodiscard]] Queue* find_queue(std::string_view name) {
    const jobdb::JobDb::Roster* roster = jobs.find_roster(name);
    Queue* queue = roster == nullptr ? nullptr : &site.queue(roster->id);
    return queue != nullptr && queue->exists ? queue : nullptr;
  }

  // Sends a queued job towards its place in line.
  void line_up(const Job& job) {
    Queue& queue = queue_of(job);
    if (queue.arrivals.empty()) queues_with_arrivals.insert(queue.id);
    queue.arrivals.push_back({job.id, job.self});
  }

  // A copy, so that the caller may remove jobs.
  [[nodiscard]] absl::InlinedVector<Job*, 1> members_of(const Job& job) {
    absl::InlinedVector<Job*, 1> members;
    for (const Ref ref : jobs.unit(job)) members.push_back(&jobs[ref]);
    return members;
  }
};

// For a queued job. Judging one that is in no lane may change the fleet's layout.
[[nodiscard]] inline VerdictPtr verdict_of(World& world, const Job& job) {
  const Lane* lane = world.lines.lane_of(world.jobs.leader(job));
  return lane != nullptr ? lane->shape->verdict : world.assigner.judge(world.lines.ask_of(job));
}

// A job or gang that wants to start.
struct Bid {
  Queue& queue;
  const Verdict& verdict;
  std::uint32_t deadline_seconds = 0;
  // The leader. Empty in a dry run.
  JobId job;
};

[[nodiscard]] inline Bid bid_of(const Lane& lane, JobId job) {
  return {*lane.queue, lane.verdict(), lane.deadline_seconds, job};
}

}  // namespace berth::scheduler
