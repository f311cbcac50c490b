#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/run.h"

// What comes out of the engine. Nobody may hear of any of it before it is committed.

namespace berth {

// Armada's events of the same names. The server adds `submitted` and `queued` itself.
enum class EventKind : std::uint8_t {
  leased,
  pending,
  running,
  succeeded,
  failed,
  lease_returned,
  lease_expired,
  cancelling,
  cancelled,
  preempting,
  preempted,
  reprioritizing,
  reprioritized,
};

// Who asked for a change, and why.
struct Request {
  std::string user;
  std::string reason;
};

struct JobEvent {
  EventKind kind = EventKind::leased;
  JobId job;
  JobSetPtr job_set;
  Time at;

  // Set if the event concerns a run.
  RunId run;
  std::shared_ptr<const Placement> placement;
  KeyPtr key;
  std::string pod_uid;

  // For `failed`, `lease_returned`, `lease_expired` and `preempted`.
  FailurePtr failure;
  // For cancels, reprioritizing and preemption on request.
  std::shared_ptr<const Request> request;
  // For `preempted`: the job that the room went to, if any.
  JobId preempted_for;
  std::uint32_t new_priority = 0;
  // For `failed`: the job goes back to its queue.
  bool retryable = false;
  // For `lease_returned`.
  bool attempted = false;
};

// A job's durable state after a change. Of several for one job, the last holds.
struct JobUpdate {
  JobId id;
  JobProgress progress;
  std::uint32_t priority = 0;
  // Empty leaves the stored one as it is.
  RunId latest_run;
  // Set only if the key changed.
  KeyPtr new_key;
  // Set when the job ends as failed, preempted or rejected.
  FailurePtr failure;
  // Set when the job is cancelled.
  std::shared_ptr<const Request> request;
  // Absent only if all have their defaults, and are stored so.
  std::optional<JobExtras> extras;
  SpecId spec{};
};

// An array's durable state after a change. Of several for one array, the last holds.
struct ArrayUpdate {
  JobId id;
  std::uint32_t throttle = 0;
  bool has_failure = false;
  bool has_ended = false;
};

// A run's durable state after a change. Of several for one run, the last holds.
struct RunUpdate {
  Run run;
  // True in the run's first update.
  bool is_new = false;
  // Why the run ended, unless it succeeded.
  FailurePtr failure;
  // Whose it is. Set in its first update and its last.
  JobSetPtr job_set;
  std::shared_ptr<const std::string> owner;
  // In its last: its job is known to have no labels and no earlier run.
  bool is_first_and_unlabelled = false;
};

// An order to end a run.
struct Stop {
  std::string executor;
  RunId run;
};

// Nodes that are of use only if all of them come.
struct GangDemand {
  // Its first member.
  JobId id;
  std::uint32_t nodes = 0;

  bool operator==(const GangDemand&) const = default;
};

struct TemplateDemand {
  std::string name;
  // How many nodes it should have in all, so that one which has just come is not asked for again.
  std::uint32_t target_nodes = 0;
  // Their nodes are among those that are still to come.
  std::vector<GangDemand> gangs;

  bool operator==(const TemplateDemand&) const = default;
};

// All that is asked of one cluster's autoscaler. It replaces what was asked before.
struct NodeDemand {
  std::string executor;
  std::vector<TemplateDemand> templates;
};

// Each list is in the order in which things happened.
struct Changes {
  std::vector<JobUpdate> jobs;
  std::vector<RunUpdate> runs;
  std::vector<JobEvent> events;
  // A gang's leases are next to each other.
  std::vector<Lease> leases;
  std::vector<Stop> stops;
  std::vector<ArrayUpdate> arrays;
  // The jobs and arrays whose conditions no longer matter, since they are met or it has ended.
  std::vector<JobId> settled_conditions;
  // Parents that the engine no longer has. It waits for `Engine::learn` to say how they ended.
  std::vector<JobId> inquiries;
  // Only for executors that have node templates. They are not stored.
  std::vector<NodeDemand> node_demands;

  [[nodiscard]] bool empty() const {
    return jobs.empty() && runs.empty() && events.empty() && leases.empty() && stops.empty() &&
           arrays.empty() && settled_conditions.empty() && inquiries.empty() &&
           node_demands.empty();
  }
};

}  // namespace berth
