#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "model/conditions.h"
#include "model/ids.h"
#include "model/scheduling_key.h"

namespace berth {

// The numbers are stored. From `succeeded` on, a state is final.
enum class JobState : std::uint8_t {
  queued = 0,
  leased = 1,
  pending = 2,
  running = 3,
  succeeded = 4,
  failed = 5,
  cancelled = 6,
  preempted = 7,
  rejected = 8,
};

[[nodiscard]] constexpr bool is_final(JobState state) { return state >= JobState::succeeded; }
[[nodiscard]] std::string_view to_text(JobState state);

struct JobSet {
  std::string queue;
  std::string name;

  auto operator<=>(const JobSet&) const = default;
};

using JobSetPtr = std::shared_ptr<const JobSet>;

// What the members of a gang agree on. With its queue, the id names the gang until it ends.
struct GangSpec {
  std::string id;
  std::uint32_t cardinality = 0;
  // If set, all members run on nodes with one value of this label.
  std::string uniformity_label;

  bool operator==(const GangSpec&) const = default;
};

// What few jobs have, so the others need not pay for it.
struct JobExtras {
  // Set by a move to the front of the queue. Higher goes first, whatever the priority.
  std::uint32_t promotion = 0;
  // How often it may yet be run again after a failure, and after reaching its time limit.
  std::uint16_t retries_left = 0;
  std::uint16_t limit_requeues_left = 0;
  bool held = false;

  bool operator==(const JobExtras&) const = default;
};

// What scheduling needs to know of a job's spec.
struct JobTraits {
  KeyPtr key;
  // Null for a job that runs alone.
  std::shared_ptr<const GangSpec> gang;
  // Lower goes first within a queue and priority class.
  std::uint32_t priority = 0;
  // The longest that a run may take. Zero if unknown.
  std::uint32_t deadline_seconds = 0;
  bool fail_fast = false;
  bool requeue_if_preempted = false;
  JobExtras extras;
  // Who submitted it. Null for nobody in particular.
  std::shared_ptr<const std::string> owner;
  // The `name_stem` of its name. Jobs that share it are expected to last alike.
  std::uint32_t name_stem = 0;
  // It is known to have no labels. This is not stored.
  bool is_unlabelled = false;
};

// A job as submitted. Its id carries the time of submission.
struct NewJob {
  JobId id;
  SpecId spec{};
  JobSetPtr job_set;
  JobTraits traits;
  // Null if there are none to wait for, and for a task, which has its array's.
  ConditionsPtr conditions;
};

// An array as submitted or stored. Its tasks are jobs, and come later in the order of their ids.
struct NewArray {
  JobId id;
  ArrayShape shape;
  ConditionsPtr conditions;
  // For one that is restored: how many tasks were stored, and whether one has not succeeded.
  std::uint32_t stored_tasks = 0;
  bool has_failure = false;
};

// The part of a job that the engine changes and a restart must bring back.
struct JobProgress {
  JobState state = JobState::queued;
  // The job may still be rejected, since no verdict on its pools has been possible yet.
  bool awaiting_verdict = false;
  // Lost runs and returned leases that count towards maxRetries.
  std::uint16_t failed_attempts = 0;
  std::uint16_t policy_retries = 0;
  // Every lease that came back, counted or not. It sets the back-off.
  std::uint16_t returns = 0;
  // When a back-off ends.
  Time not_before;
};

}  // namespace berth
