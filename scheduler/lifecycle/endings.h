#pragma once

#include <memory>
#include <string_view>

#include "jobdb/journal.h"
#include "scheduler/lifecycle/aftermath.h"
#include "scheduler/lifecycle/retry_rules.h"
#include "scheduler/plan/plan.h"
#include "scheduler/state/runs/consumption.h"
#include "scheduler/ties/ties.h"

namespace berth::scheduler {

// Whether the executor has let go of a run. If not, it is told to, and the run keeps its room.
enum class Presence : std::uint8_t { gone, held };

// For a run that came back. With any but `nobody` it counts towards maxRetries, and the next
// attempt is steered away from that place.
enum class Blame : std::uint8_t { nobody, node, cluster };

struct PreemptionNotice {
  FailurePtr failure;
  JobId for_job;
  std::shared_ptr<const Request> request;
  // The job is requeued, whether or not it asked for that.
  bool is_free = false;
  Presence presence = Presence::held;
};

// The ways in which an attempt ends, and what becomes of the job. Whatever ends one member's
// attempt, short of success, ends it for its whole gang.
class Endings {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    jobdb::Journal& journal;
    const Capacity& capacity;
    Runs& runs;
    const Reservations& reservations;
    ChangeTracker& changes;
    Arrivals& arrivals;
    Ties& ties;
    Lines& lines;
    Plan& plan;
    RetryRules& retries;
    Aftermath& aftermath;
    Consumption& consumption;
  };

  explicit Endings(const Parts& parts) : parts_(parts) {}

  // Each of these takes a live run.
  void succeed(Allocation& run, Time at);
  // A failure that concerns the cluster is tried again if another could take the job.
  void fail(Allocation& run, const FailurePtr& failure, Time at, bool concerns_cluster);
  void give_back(Allocation& run, const FailurePtr& failure, Blame blame, Time at);
  void lose(Allocation& run, std::string_view reason, Presence presence);
  // At no cost and without a pause.
  void requeue(Allocation& run, std::string_view reason, Presence presence);

  // For both, the job must have a live run.
  void preempt(Job& job, const PreemptionNotice& notice);
  void preempt(const Eviction& eviction);
  // For a job that is about to be cancelled or held.
  void take_out_of_line(Job& job);
  // The job may be in any live state.
  void cancel(Job& job, const std::shared_ptr<const Request>& asked);
  // The job, with its gang, must have no run and be in no lane.
  void reject(const Job& member, std::string_view reason);

 private:
  // What happens to one member's run, and so to all of them.
  struct Outcome {
    RunState run_state = RunState::failed;
    FailurePtr failure;
    Presence presence = Presence::held;
    // By the executor's word, for the member at fault.
    std::optional<Time> at;
    // What is said of the run, before any `failed`.
    std::optional<EventKind> event;
    bool attempted = false;
    const PreemptionNotice* preemption = nullptr;
    // The same words are true of every member.
    bool concerns_all = false;
    // Its new key is for the member at fault.
    Retry retry;
  };

  void end_attempt(Job& at_fault, Outcome outcome);
  void announce(const Job& job, const Run& run, const Outcome& outcome, const FailurePtr& failure);
  // Returns the run as it ended.
  Run close_run(Job& job, RunState state, FailurePtr failure, Time at, Presence presence);
  // Every job that the engine has taken in ends here, and nowhere else.
  void end_job(Job& job, JobState state, FailurePtr failure = nullptr,
               std::shared_ptr<const Request> request = nullptr);
  [[nodiscard]] Time now() const { return parts_.capacity.now(); }

  const Parts parts_;
};

}  // namespace berth::scheduler
