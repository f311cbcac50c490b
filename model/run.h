#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/ids.h"
#include "model/job.h"
#include "model/node.h"

namespace berth {

// The numbers are stored. From `succeeded` on, a state is final.
enum class RunState : std::uint8_t {
  leased = 0,
  pending = 1,
  running = 2,
  succeeded = 3,
  failed = 4,
  cancelled = 5,
  preempted = 6,
  returned = 7,
  lost = 8,
};

[[nodiscard]] constexpr bool is_final(RunState state) { return state >= RunState::succeeded; }
[[nodiscard]] std::string_view to_text(RunState state);

// Where a run is.
struct Placement {
  NodeAddress address;
  // The pool that the run is charged to, which for an away run is not the node's.
  std::string pool;
  // The node's GPUs that it has, by index. Runs with parts of one GPU have the same index.
  std::vector<std::uint16_t> gpus;
};

// One attempt at a job.
struct Run {
  RunId id;
  JobId job;
  RunState state = RunState::leased;
  std::shared_ptr<const Placement> placement;
  KeyPtr key;
  // The class's priority, or the lower one at which the run is a guest on its node.
  std::int32_t scheduled_priority = 0;
  // Which process of the executor was given the lease. Zero if the executor does not say.
  std::uint64_t executor_instance = 0;
  Time leased_at;
  Time pending_at;
  Time started_at;
  Time ended_at;
};

// The numbers are those of Armada's Cause.
enum class Cause : std::uint8_t { error, evicted, out_of_memory, deadline_exceeded, rejected };

struct ContainerFailure {
  std::string name;
  std::int32_t exit_code = 0;
  std::string reason;
  std::string message;
  Cause cause = Cause::error;
};

// Why something went wrong or was ended. All text is clean.
struct Failure {
  Cause cause = Cause::error;
  std::string message;
  std::vector<ContainerFailure> containers;
  std::string category;
  std::string subcategory;
};

using FailurePtr = std::shared_ptr<const Failure>;

enum class ReportKind : std::uint8_t {
  pending,
  running,
  succeeded,
  failed,
  // The executor could not start the run, or its node went away, and gives it back.
  returned,
  // The cluster itself preempted the pod.
  preempted,
  // The run is gone after we asked for it to stop.
  stopped,
};

// What an executor says of a run. Reports may be late, repeated or out of order.
struct RunReport {
  RunId run;
  ReportKind kind = ReportKind::pending;
  // By the executor's clock, which may differ from ours.
  Time at;
  std::string pod_uid;
  // Set for `failed`, `returned` and `preempted`.
  FailurePtr failure;
  // For `returned`: the attempt counts towards maxRetries, and the node is avoided next time.
  bool attempted = false;
  // For that and for `failed`: the whole cluster is avoided, and another may yet run the job.
  bool concerns_cluster = false;
};

// An order to start a run.
struct Lease {
  Run run;
  SpecId spec{};
  JobSetPtr job_set;
  bool preemptible = false;
  // For a run that is a guest on a tainted node.
  std::vector<Toleration> extra_tolerations;

  // The rest is for members of a gang. Ranks follow job ids and start at 0.
  std::shared_ptr<const GangSpec> gang;
  std::uint32_t gang_rank = 0;
  // Rank 0's job and run. The run names this attempt of the gang.
  JobId gang_leader;
  RunId gang_leader_run;
  std::string uniformity_value;
};

}  // namespace berth
