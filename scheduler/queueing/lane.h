#pragma once

#include <cstdint>
#include <list>
#include <span>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "scheduler/assignment/verdict.h"
#include "scheduler/placement/node_finder.h"
#include "scheduler/queueing/lane_tree.h"

namespace berth::scheduler {

// Pods that some waiting job has, with what is known of them.
struct JobShape {
  VerdictPtr verdict;
  nodedb::Fleet::Revision judged_at = 0;
  // It reads a label that no node had, by which nodes could therefore not be grouped.
  bool awaits_label = false;
  // One for each of the verdict's options.
  absl::InlinedVector<FitMemory, 1> memories;
  // Without a length.
  LeastNeeds needs;
  // By queue id, user, name's stem and time limit.
  absl::flat_hash_map<std::tuple<std::uint32_t, UserId, std::uint32_t, std::uint32_t>, Lane*> lanes;
  // Jobs and gangs, in all its lanes.
  std::uint64_t waiting = 0;
  std::list<JobShape*>::iterator in_judging_order;
};

// The waiting jobs of one queue and user that are interchangeable: if the first cannot start, none
// can. A round therefore looks at lanes, however many jobs they hold. A gang's leader stands for
// it.
struct Lane {
  Ref self = no_ref;
  // Never used again, unlike `self`.
  std::uint64_t serial = 0;
  const Queue* queue = nullptr;
  UserId user = 0;
  JobShape* shape = nullptr;
  // Zero unless names decide how long jobs are expected to take.
  std::uint32_t name_stem = 0;
  std::uint32_t limit_seconds = 0;
  std::uint32_t expected_seconds = 0;
  std::uint32_t delay_seconds = 0;
  std::list<Lane*>::iterator in_revising_order;
  LaneTree::Handle listed = LaneTree::none;
  // In its user's own line, if its queue shares by user.
  LaneTree::Handle listed_for_user = LaneTree::none;
  // Without the delay, which they share, so that it can change at no cost.
  absl::btree_set<Position> jobs;

  [[nodiscard]] const Verdict& verdict() const { return *shape->verdict; }
  // Where one of its jobs stands among those of other lanes.
  [[nodiscard]] Position in_line(Position job) const {
    job.delay_seconds = delay_seconds;
    return job;
  }
};

// A job or gang that wants to start.
struct Candidate {
  const Queue& queue;
  UserId user = 0;
  const VerdictPtr& verdict;
  std::span<FitMemory> memories;
  std::uint32_t expected_seconds = 0;
  // The leader.
  JobId job;
  std::uint32_t limit_seconds = 0;

  [[nodiscard]] const Charge& charge() const { return verdict->charge; }
  [[nodiscard]] Payer payer(const Pool& pool) const { return {&pool, &queue, user}; }
  [[nodiscard]] FitMemory& memory(const PoolOption& option) const { return memories[option.index]; }
  [[nodiscard]] RoomRequest request(const PoolOption& option, Time now) const {
    return {option, charge(), expected_end(now, limit_seconds), memory(option)};
  }
};

[[nodiscard]] inline Candidate candidate_of(const Lane& lane, JobId job) {
  return {*lane.queue,           lane.user, lane.shape->verdict, lane.shape->memories,
          lane.expected_seconds, job,       lane.limit_seconds};
}

}  // namespace berth::scheduler
