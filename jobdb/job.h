#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "jobdb/slab.h"
#include "model/job.h"

namespace berth::jobdb {

// Names a job that may have ended by the time it is looked for, without a search by id.
struct Ticket {
  JobId id;
  Ref ref = no_ref;
};

// Dense. Zero is nobody in particular.
using UserId = std::uint32_t;

// A live job. There may be millions, so all that jobs share is held by reference.
struct Job {
  JobId id;
  SpecId spec{};
  Time not_before;

  Ref self = no_ref;
  Ref key = no_ref;
  Ref job_set = no_ref;
  Ref gang = no_ref;
  Ref array = no_ref;
  // The scheduler's: the line that the job waits in, and its run or claim.
  Ref lane = no_ref;
  Ref run = no_ref;
  Ref previous_in_set = no_ref;
  Ref next_in_set = no_ref;

  UserId owner = 0;
  // The low bits of the pool's epoch when it last evicted for a guarantee. It is not stored.
  std::uint32_t reclaimed_in = 0;
  std::uint32_t priority = 0;
  std::uint32_t deadline_seconds = 0;
  std::uint16_t failed_attempts = 0;
  std::uint16_t policy_retries = 0;
  std::uint16_t returns = 0;
  // Commands that cover the job and have yet to reach it. It must not start meanwhile.
  std::uint16_t pending_commands = 0;
  JobState state = JobState::queued;
  bool fail_fast : 1 = false;
  bool requeue_if_preempted : 1 = false;
  bool awaiting_verdict : 1 = false;
  // Postgres too says `awaiting_verdict`, so it must hear when that ends.
  bool stored_as_awaiting : 1 = false;
  // JobDb keeps these three, and the extras themselves.
  bool has_extras : 1 = false;
  bool held : 1 = false;
  bool awaits_parents : 1 = false;
  // A task that counts against its array's throttle: it is in line, or has a run.
  bool has_slot : 1 = false;
  // A tie has kept it out of line, so it counts as just submitted when it joins. It is not stored.
  bool was_kept_out : 1 = false;
  // It is known to have no labels, and no run that has ended. It is not stored.
  bool is_fresh_and_unlabelled : 1 = false;
  // Another job has taken its run or its claim. It is not stored.
  bool was_displaced = false;

  [[nodiscard]] Ticket ticket() const { return {id, self}; }
  [[nodiscard]] JobProgress progress() const {
    return {state, awaiting_verdict, failed_attempts, policy_retries, returns, not_before};
  }
};

static_assert(sizeof(Job) <= 96);

// A gang's wait for one domain of the topology level that it prefers. It is not stored.
struct TopologyWait {
  // The gang must be in no lane when this changes.
  bool is_on = false;
  bool has_run = false;
  // Unset until it joins the line for its next attempt.
  Time until;
};

struct Gang {
  std::shared_ptr<const GangSpec> spec;
  // The live members, by job id.
  std::vector<Ref> members;
  // When the first member was submitted.
  Time since;
  // All members have been there. Some may have finished since.
  bool sealed = false;
  // How many members are held or await parents.
  std::uint32_t hindrances = 0;
  TopologyWait wait;

  [[nodiscard]] bool is_whole() const { return members.size() == spec->cardinality; }
};

}  // namespace berth::jobdb
