#pragma once

#include <memory>
#include <string_view>

#include "scheduler/world.h"

// The ways in which an attempt ends, and what becomes of the job. Whatever ends one member's
// attempt, short of success, ends it for its whole gang.

namespace berth::scheduler {

// Whether the executor has let go of a run. If not, it is told to, and the run keeps its room.
enum class Presence : std::uint8_t { gone, held };

struct Preemption {
  FailurePtr failure;
  JobId for_job;
  std::shared_ptr<const Request> request;
  // The job is requeued, whether or not it asked for that.
  bool is_free = false;
  Presence presence = Presence::held;
};

// Each of these takes a live run.
void succeed(World& world, Holding& run, Time at);
void fail_run(World& world, Holding& run, const FailurePtr& failure, Time at);
// `attempted` counts towards maxRetries, and steers the next attempt away from the node.
void return_run(World& world, Holding& run, const FailurePtr& failure, bool attempted, Time at);
void lose_run(World& world, Holding& run, std::string_view reason, Presence presence);
// At no cost and without a pause.
void requeue_run(World& world, Holding& run, std::string_view reason, Presence presence);

// The job must have a live run.
void preempt_job(World& world, Job& job, const Preemption& preemption);
// For a job that is about to be cancelled.
void take_out_of_line(World& world, Job& job);
// The job may be in any live state.
void cancel_job(World& world, Job& job, const std::shared_ptr<const Request>& request);
// Ends one job that has no run and is in no lane.
void fail_job(World& world, Job& job, JobState state, const FailurePtr& failure);

// Stops counting on the room of runs that take too long to stop, and lifts expired penalties.
void expire_timers(World& world);

}  // namespace berth::scheduler
