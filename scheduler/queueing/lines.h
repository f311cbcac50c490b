#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include "scheduler/assignment/assigner.h"
#include "scheduler/queueing/lane.h"
#include "scheduler/state/counterparts.h"
#include "scheduler/state/reservations/reservations.h"
#include "scheduler/state/runs/demand.h"
#include "scheduler/state/runs/run_history.h"

namespace berth::scheduler {

// Every queue's line. The demand on each pool is that of the jobs in line, by their verdicts.
//
// After the fleet changes, verdicts are brought up to date a budget at a time. Until then a shape
// keeps its old one, which is safe to read but must not place a job.
class Lines {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    const Queues& queues;
    nodedb::Fleet& fleet;
    Demand& demand;
    ChangeTracker& changes;
    const Judge& judge;
    Assigner& assigner;
    WorkMeter& work;
    const SchedulingConfig& config;
    RunHistory& history;
  };

  explicit Lines(const Parts& parts) : parts_(parts) {}

  // Whether nodes may be grouped anew by a job's labels. A question must leave them as they are.
  enum class Grouping : std::uint8_t { stays, may_change };

  // The shape is current. It lasts until `tidy`, and longer if a job joins it.
  JobShape& shape_of(const Job& member, Grouping grouping);
  // Has a gang that is in no lane require the topology level that it prefers, if it would wait for
  // that and some pool could ever give it. Returns whether it does.
  bool insist(const Job& leader, Grouping grouping);
  void join(Job& leader, JobShape& shape);
  // Does nothing for a job that is in no lane. Call it before its gang changes.
  void leave(Job& leader);
  // For a job in any live state.
  void reprioritize(Job& job, std::uint32_t priority, std::uint32_t promotion);
  // Call it when the queue's definition, or that of one above it, has changed.
  void follow(const Queue& queue);
  // Tells the shape's pools that a job of it has been submitted or cancelled.
  void begin_epoch(const JobShape& shape);
  // Takes a step to bring expected lengths up to date with the runs that have ended. Not in the
  // middle of a pass.
  void revise();
  // Frees what has become empty. No pointer to a lane or a shape may be kept across it.
  void tidy();

  [[nodiscard]] bool is_behind() const { return caught_up_at_ < parts_.fleet.watched_revision(); }
  // Takes a step. After the last, it lets the fleet collect its garbage.
  void catch_up();
  [[nodiscard]] bool is_current(const JobShape& shape) const {
    return std::max(shape.judged_at, caught_up_at_) >= parts_.fleet.watched_revision();
  }
  void make_current(JobShape& shape);

  [[nodiscard]] Lane* lane_of(const Job& leader) {
    return leader.lane == no_ref ? nullptr : &lanes_[leader.lane];
  }
  // For a queued job, in line or not. It is current.
  [[nodiscard]] VerdictPtr verdict_of(const Job& member);
  [[nodiscard]] Position position_of(const Job& leader, const Verdict& verdict) const;
  [[nodiscard]] const LaneTree& of(const Queue& queue) const { return lines_[queue.id].all; }
  // Shows those that take turns: each user's if the queue shares by user, or else its only one.
  template <typename Visitor>
  void for_each_line(const Queue& queue, const Visitor& visit) const {
    const QueueLines& lines = lines_[queue.id];
    if (!lines.shares_by_user) visit(lines.all);
    for (const auto& [user, line] : lines.by_user) visit(line);
  }
  // The line in which that user's priorities count: their own if the queue shares by user.
  [[nodiscard]] const LaneTree& of(const Queue& queue, UserId user) const;
  // When that line's first job last started, or one of its jobs last went first for being overdue.
  [[nodiscard]] Time& last_served(const Queue& queue, UserId user) {
    return last_served_[{queue.id, lines_[queue.id].shares_by_user ? user : 0}];
  }
  // A reservation is made anew, so a line that had one is owed its turn again.
  void take_turns_from(const Lines& earlier, const Reservations& its_reservations,
                       const Counterparts& same);
  // The shapes with waiting jobs that could be guests, charged to this pool.
  [[nodiscard]] const absl::flat_hash_set<JobShape*>& guests_of(const Pool& pool) const {
    return guests_[pool.id];
  }

 private:
  struct QueueLines {
    LaneTree all;
    bool shares_by_user = false;
    std::map<UserId, LaneTree> by_user;
  };

  void set_up(JobShape& shape, const PodGroup& group, Grouping grouping);
  void distinguish(JobShape& shape, std::span<const std::string> labels);
  void set_verdict(JobShape& shape, VerdictPtr verdict);
  void mark_judged(JobShape& shape);
  void count_shape(JobShape& shape, int sign);
  void count_jobs(const Lane& lane, std::int64_t units);
  void relist(Lane& lane);
  [[nodiscard]] Lane& make_lane(const Job& leader, JobShape& shape, std::uint32_t name_stem,
                                std::uint32_t limit_seconds);
  void revise(Lane& lane);
  [[nodiscard]] Position position_in_lane(const Job& leader, const Verdict& verdict) const;

  const Parts parts_;
  absl::node_hash_map<PodGroup, JobShape, PodGroupHash> shapes_;
  // Longest unjudged first, so a catch-up goes on where the last one stopped.
  std::list<JobShape*> judging_order_;
  nodedb::Fleet::Revision caught_up_at_ = 0;
  // Jobs come in runs with one shape, and comparing is cheaper than hashing.
  JobShape* latest_ = nullptr;
  jobdb::Slab<Lane> lanes_;
  std::uint64_t lanes_made_ = 0;
  // Each user's lanes, longest unrevised first. Empty unless guesses guide decisions.
  absl::node_hash_map<UserId, std::list<Lane*>> revising_order_;
  ById<QueueLines> lines_;
  absl::node_hash_map<std::pair<std::uint32_t, UserId>, Time> last_served_;
  ById<absl::flat_hash_set<JobShape*>> guests_;
  std::vector<Ref> emptied_lanes_;
  std::vector<JobShape*> emptied_shapes_;
};

}  // namespace berth::scheduler
