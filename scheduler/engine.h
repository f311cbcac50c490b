#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/changes.h"
#include "model/health_record.h"
#include "model/maintenance.h"
#include "model/past_run.h"
#include "model/past_use.h"
#include "model/queue.h"
#include "model/scheduling_config.h"
#include "scheduler/answers.h"
#include "scheduler/commands.h"
#include "scheduler/questions.h"

namespace berth {

// In scheduler/surveys.h.
struct ClusterSurvey;
struct NodeSurvey;
struct PlaceSurvey;
struct TimelineSurvey;
struct WindowSurvey;
struct NodeDetails;

// Decides which jobs run, where and when. Commands and the time go in; changes come out.
//
// It does no I/O, reads no clock and is not thread-safe. Commands only record what happened, and
// `schedule` acts on it. After a failed commit the engine is thrown away and loaded anew, in this
// order: queues and policies, `refresh`, cordons, `recall`, arrays, `restore`.
class Engine {
 public:
  // `seed` makes the run ids. Executors count as heard from no earlier than `now` when their runs'
  // leases are timed, so that an outage of ours costs them nothing.
  Engine(SchedulingConfig config, std::uint64_t seed, Time now);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Adds or replaces. The values have been validated.
  void put_queue(QueueSpec queue, Time now);
  // In any order. Together they must leave a tree in which only leaves have jobs.
  void put_queues(std::vector<QueueSpec> queues, Time now);
  // Refuses while the queue has live jobs. A missing queue is no error.
  [[nodiscard]] Status remove_queue(std::string_view name);
  void put_retry_policy(RetryPolicy policy);
  void remove_retry_policy(std::string_view name);
  void cordon(Cordon cordon);
  void uncordon(const NodeAddress& address);
  // Returns a sick node to full use.
  void forgive(const NodeAddress& node);
  // Adds, or replaces the one of that name.
  void put_window(MaintenanceWindow window, Time now);
  void remove_window(std::string_view name, Time now);
  // Those that are not over, earliest first.
  [[nodiscard]] std::vector<WindowStanding> windows(Time now);
  // By id: those whose time limits do not end them before that window, with their whole gangs.
  [[nodiscard]] std::vector<JobInTheWay> jobs_in_the_way(std::string_view window) const;

  // Takes the whole executor repository. An executor that is left out is forgotten, and runs on
  // it or on a node that is gone are lost.
  void refresh(std::span<const ExecutorRecord> executors, Time now);

  // Refuses members that contradict a live gang of that queue, naming the difference.
  [[nodiscard]] Status check_gangs(std::string_view queue, std::span<const JobTraits> jobs) const;
  // Takes jobs that are already stored as queued. One that cannot be taken, say because its queue
  // has gone or its gang is full, is rejected. A job whose first verdict is still open at the next
  // `take_changes` is updated with `awaiting_verdict`.
  void admit(std::span<const NewJob> jobs, Time now);
  // Takes a new or a restored array, before any of its tasks.
  void admit(const NewArray& array);
  // Answers the `inquiries` of earlier changes.
  void learn(std::span<const ParentEnding> parents);
  // Brings back what ended runs have held, for budgets and usageHalfLife.
  void recall(const PastUse& use);
  // Brings back how long a run took. The oldest comes first.
  void recall(const PastRun& run);
  // What it has used goes on counting for the queues that were above it.
  void recall_deleted_queue(std::string_view name, std::string_view parent);
  // Brings back a live job, in any order, with its run unless it is queued.
  void restore(const NewJob& job, const JobProgress& progress, const Run* run, Time now);
  // Brings back the nodes that were sick. It comes after `restore`.
  void recall(const HealthRecords& records, Time now);
  // Once it is loaded, takes what is not stored from the engine that it replaces: the evidence
  // against nodes, the lines' last turns, the templates' pauses, and what executors hold.
  void take_over_from(const Engine& earlier, Time now);

  // A live job that the selector's owner does not own, but that it would cover without one.
  [[nodiscard]] std::optional<JobId> find_foreign_job(const JobSelector& jobs);
  // Each returns how many jobs the command covers. A large one takes effect over several calls of
  // `schedule`, but none of its jobs starts meanwhile.
  std::size_t cancel(const JobSelector& jobs, Request request, Time now);
  std::size_t preempt(const JobSelector& jobs, Request request, Time now);
  std::size_t reprioritize(const JobSelector& jobs, std::uint32_t priority, Request request,
                           Time now);
  // Moves jobs ahead of all with a lower promotion. A new priority takes that back.
  std::size_t promote(const JobSelector& jobs, std::uint32_t promotion, Time now);
  [[nodiscard]] std::uint32_t next_promotion();
  // Concerns only queued jobs, each with its gang.
  std::size_t set_held(const JobSelector& jobs, bool is_held, Time now);
  // Zero sets no limit. Returns whether the array is live.
  bool throttle(JobId array, std::uint32_t most_tasks, Time now);
  // Stops the runs on a node or a cluster and returns their jobs to the queue at no cost.
  std::size_t requeue(const NodeAddress& place, const Request& request, Time now);
  // The same for those of these jobs that have runs, in steps like `cancel`. The request's reason
  // is the whole message.
  std::size_t requeue_jobs(const JobSelector& jobs, Request request, Time now);
  // Whether such a command is still taking effect. Its caller is answered only afterwards.
  [[nodiscard]] bool has_unfinished_orders() const;

  // An executor gets leases from its first listing until `disconnect` or its timeout.
  void reconcile(const RunListing& listing, Time now);
  void disconnect(std::string_view executor);
  // What the connected executors are known to hold. An engine that takes over from this one can
  // lease at once if it reconciles these.
  [[nodiscard]] std::vector<RunListing> listings() const;
  // Ignores a run that is unknown, over, or another executor's.
  void report(std::string_view executor, const RunReport& report, Time now);
  // The autoscaler will not add the nodes that were asked of a template.
  void report_failed_growth(std::string_view executor, std::string_view node_template,
                            std::string reason, Time now);

  // For a store that is slow: from now on a round starts, and a step of a command changes, about
  // this many jobs at most.
  void limit_changes(std::size_t jobs);
  // Runs one round, within a work budget: timers, verdicts, preemption and placement.
  void schedule(Time now);
  // When `schedule` next has work if no command comes. In the past while work is left over.
  [[nodiscard]] std::optional<Time> next_wakeup() const;
  [[nodiscard]] Changes take_changes();
  // To be stored with them.
  [[nodiscard]] HealthRecords take_health_changes();

  // Questions change nothing that a later decision depends on.

  // Each works on a question for about as long as a round takes, and returns whether it is
  // answered. Commands and rounds may come between two calls.
  [[nodiscard]] bool advance(PoolQuery& query, Time now);
  [[nodiscard]] bool advance(DryRun& dry_run, Time now);
  [[nodiscard]] bool advance(ClusterSurvey& survey, Time now);
  [[nodiscard]] bool advance(NodeSurvey& survey, Time now);
  [[nodiscard]] bool advance(PlaceSurvey& survey, Time now);
  [[nodiscard]] bool advance(TimelineSurvey& survey, Time now);
  [[nodiscard]] bool advance(WindowSurvey& survey, Time now);

  // For jobs that were never submitted, in the order given. Members of one gang share a verdict.
  // The queue's caps count if `queue` exists.
  [[nodiscard]] std::vector<PoolAssignment> assign_pools(std::string_view queue,
                                                         std::span<const JobTraits> jobs, Time now);
  // Nothing if the job is not live. Here and below, an array stands for its foremost task.
  [[nodiscard]] std::optional<PoolAssignment> assign_pools(JobId job, Time now);
  [[nodiscard]] std::optional<Explanation> explain(JobId job, Time now);
  // What would happen if these jobs were submitted now. It is `advance` until the end.
  [[nodiscard]] std::vector<DryRunOutcome> dry_run(std::string_view queue,
                                                   std::span<const JobTraits> jobs, Time now);
  [[nodiscard]] std::uint64_t queued_jobs(std::string_view queue) const;
  // Only its own.
  [[nodiscard]] std::uint64_t live_jobs(std::string_view queue) const;
  // The first few by age.
  [[nodiscard]] std::vector<std::string> children_of(std::string_view queue,
                                                     std::size_t most) const;
  // Null if the job is not live.
  [[nodiscard]] JobSetPtr job_set_of(JobId job) const;
  // The first jobs in a queue's line.
  [[nodiscard]] std::vector<JobId> head_of_queue(std::string_view queue, std::size_t count) const;

  [[nodiscard]] std::vector<std::string> pools() const;
  // Sorted by name. An empty name gives all.
  [[nodiscard]] std::vector<QueueStanding> queues(Time now, std::string_view name = {});
  [[nodiscard]] std::vector<ClusterStanding> clusters(Time now) const;
  // Sorted by address. An empty filter matches all.
  [[nodiscard]] std::vector<NodeStanding> nodes(std::string_view executor, std::string_view pool,
                                                std::string_view name) const;
  [[nodiscard]] std::optional<NodeDetails> describe_node(const NodeAddress& address, Time now);
  [[nodiscard]] std::vector<TemplateStanding> node_templates() const;
  // Sorted by address.
  [[nodiscard]] std::vector<SickNode> sick_nodes() const;
  [[nodiscard]] std::vector<QueuedGroup> queued_groups(Time now);
  void for_each_run(const std::function<void(const RunView&)>& visit) const;
  // Finds runs that are live or being stopped.
  [[nodiscard]] std::optional<RunView> find_run(RunId run) const;
  [[nodiscard]] AssignerCounters assigner_counters() const;
  // Rises with every change of the nodes that could change a job's pools.
  [[nodiscard]] std::uint64_t fleet_revision() const;
  // Rises with each lane, run and node that is looked at. Budgets and tests of cost read it.
  [[nodiscard]] std::uint64_t work_done() const;

 private:
  struct Parts;

  // Every call that has the time starts here.
  Parts& at(Time now);

  std::unique_ptr<Parts> parts_;
};

}  // namespace berth
