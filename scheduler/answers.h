#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/queue.h"
#include "model/run.h"

// What the engine says when it is asked. Reasons are sentences for people, with numbers.

namespace berth {

struct PoolReason {
  std::string pool;
  std::string reason;
};

struct PoolAssignment {
  // In configured order, then by name. The first is the job's pool.
  std::vector<std::string> pools;
  // One for every other pool.
  std::vector<PoolReason> refusals;
  // No known node could ever take the job, as opposed to not now.
  bool never = false;
};

struct PoolWait {
  std::string pool;
  // One word for programs, such as "cap", "room" or "reservation".
  std::string code;
  std::string reason;
  std::optional<Time> estimated_start;
};

struct Explanation {
  JobState state = JobState::queued;
  // The whole answer in one sentence, with the start estimate or why there is none.
  std::string summary;
  std::vector<PoolWait> pools;
  std::optional<Time> estimated_start;
};

struct DryRunOutcome {
  PoolAssignment assignment;
  // Set if the job would start now.
  std::optional<Placement> placement;
  std::vector<JobId> would_preempt;
  // Why it would wait or be rejected.
  std::string reason;
};

// Shares are dominant shares of the pool, from 0 to 1.
struct QueueShare {
  std::string pool;
  // By weight among the queues that want something.
  double fair_share = 0;
  // The fair share once what others leave unused is passed on.
  double entitlement = 0;
  double actual_share = 0;
  double demand = 0;
  double capped_demand = 0;
  std::uint64_t queued_jobs = 0;
  std::uint64_t running_jobs = 0;
  ResourceTotals allocated;
  // What it has held lately, fading with usageHalfLife.
  double past_share = 0;
};

struct GuaranteeStanding {
  AmountCap stated;
  // Less than is stated while the guarantees add up to more than there is.
  Wide in_force = 0;
  Wide held = 0;
};

struct LimitStanding {
  AmountCap limit;
  Wide held = 0;
};

struct BudgetStanding {
  std::string queue;
  Budget budget;
  double spent_hours = 0;
  Time renews_at;

  [[nodiscard]] bool is_spent() const { return spent_hours >= budget.hours; }
};

// A parent's figures are those of all the queues below it.
struct QueueStanding {
  std::string name;
  double weight = 1;
  std::uint64_t queued_jobs = 0;
  // Those of the queued jobs that have had no verdict on their pools.
  std::uint64_t unjudged_jobs = 0;
  std::uint64_t running_jobs = 0;
  std::vector<QueueShare> pools;
  std::string parent;
  bool is_leaf = true;
  // The nearest queue above it that is cordoned.
  std::string cordoned_above;
  std::vector<GuaranteeStanding> guarantees;
  std::vector<LimitStanding> limits;
  // Its own, and then those of the queues above it.
  std::vector<BudgetStanding> budgets;
};

// The largest gang that would fit now in one domain of a topology level.
struct LevelRoom {
  std::string level;
  std::uint32_t domains = 0;
  // The most that any one domain has of nodes without a run, and of whole GPUs that are free.
  std::uint32_t most_idle_nodes = 0;
  std::uint64_t most_free_gpus = 0;
};

// The part of one pool that one cluster provides.
struct ClusterPool {
  std::string pool;
  std::uint64_t nodes = 0;
  ResourceTotals capacity;
  // The capacity of schedulable nodes, less foreign use.
  ResourceTotals available;
  ResourceTotals allocated;
  // In thousandths, on the nodes that take work. The unusable ones are among the free.
  Wide free_gpus = 0;
  Wide unusable_gpus = 0;
  std::uint64_t shared_gpus = 0;
  // Coarsest first.
  std::vector<LevelRoom> levels;
  // What nothing holds on the nodes that take work, and the part that reservations keep idle.
  ResourceTotals free;
  ResourceTotals reserved;
  std::uint64_t free_whole_gpus = 0;
  std::uint64_t open_nodes = 0;
  // Other pools are configured, but not this one.
  bool gets_no_work = false;
};

struct ClusterStanding {
  std::string name;
  Time last_heard;
  bool silent = false;
  std::optional<Cordon> cordon;
  // Runs that hold room, those being stopped included.
  std::uint64_t runs = 0;
  std::vector<ClusterPool> pools;
  // Its executor has gone, and is not expected back at once.
  bool disconnected = false;
};

// One GPU that runs have.
struct GpuStanding {
  std::uint16_t index = 0;
  // In thousandths.
  Amount allocated = 0;
  std::vector<JobId> jobs;
};

struct NodeStanding {
  NodeAddress address;
  std::string pool;
  ResourceList allocatable;
  ResourceList allocated;
  NodeCondition condition;
  bool cordoned = false;
  // Runs that hold room, those being stopped included.
  std::uint32_t runs = 0;
  bool is_in_silent_cluster = false;
  GpuSharing gpu_sharing = GpuSharing::none;
  // By index.
  std::vector<GpuStanding> gpus;
  // Thousandths that are free, but of no use to any of the pool's recent jobs.
  Amount unusable_gpus = 0;
  // Its value for each topology level, coarsest first. Empty where it lacks the label.
  std::vector<std::string> topology;
  // Its present or next maintenance window, if any.
  std::string window;
  Time window_from;
  Time window_until;
  std::optional<Sickness> sickness;
  // As in `ClusterPool`.
  ResourceList free;
  ResourceList reserved;
  // A word for each thing that keeps it from taking work.
  std::vector<std::string> closed_by;
};

struct SickNode {
  NodeAddress address;
  std::string pool;
  Sickness sickness;
};

struct JobInTheWay {
  JobId id;
  JobSetPtr job_set;
  std::string owner;
  NodeAddress address;
  Time began;
  // When its time limit ends it. Time::max() if it has none.
  Time ends;
  // It is not in the way itself, but another member of its gang is.
  bool is_for_gang = false;
};

// Queued jobs of one queue that share a key. Submission times are the oldest, the median and the
// newest; the median may be approximate.
struct QueuedGroup {
  std::string queue;
  KeyPtr key;
  std::vector<std::string> pools;
  std::uint64_t jobs = 0;
  Time oldest;
  Time median;
  Time newest;
  Time mean;
  // A guarantee has room for the next of them, and no cordon, limit or budget holds it back.
  bool is_guaranteed = false;
};

// A live run, by reference: valid only during the call that shows it.
struct RunView {
  const Run& run;
  const JobSetPtr& job_set;
  // The pool of the run's node.
  std::string_view physical_pool;
};

struct TemplateStanding {
  std::string cluster;
  std::string name;
  std::string pool;
  std::uint32_t nodes = 0;
  std::uint32_t max_nodes = 0;
  // Asked for, and not ready yet.
  std::uint32_t awaited_nodes = 0;
  bool is_paused = false;
  // Since this server began to lead.
  std::uint64_t failures = 0;
};

struct AssignerCounters {
  std::uint64_t cache_hits = 0;
  std::uint64_t cache_misses = 0;
  std::uint64_t cache_size = 0;
};

}  // namespace berth
