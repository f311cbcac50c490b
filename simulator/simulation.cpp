#include "simulator/simulation.h"

#include <algorithm>
#include <queue>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "scheduler/engine.h"
#include "simulator/trace_cluster.h"

namespace berth::simulator {
namespace {

constexpr Time simulation_start = std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);
// Ids hold times up to the year 10,000.
constexpr Duration longest_simulation = std::chrono::years(2000);
// With nothing running or yet to arrive, only a timer can help a waiting job.
constexpr Duration longest_idle_wait = std::chrono::years(1);
constexpr std::size_t most_remarks = 5;

Wide capacity_of(const ExecutorShape& cluster, std::string_view name) {
  Wide capacity = 0;
  for (const NodeShape& node : cluster.nodes) capacity += node.allocatable.get(name);
  return capacity;
}

bool may_have_gpus(const ExecutorShape& cluster) {
  return std::ranges::any_of(possible_nodes(cluster), [](const NodeShape* node) {
    return node->allocatable.get(resource::gpu) > 0;
  });
}

std::string_view measured_resource(const Scenario& scenario) {
  const bool wanted = std::ranges::any_of(scenario.jobs, [](const SimulatedJob& job) {
    return job.traits.key->request.get(resource::gpu) > 0 || job.traits.key->gpu_memory > 0;
  });
  return wanted && may_have_gpus(*scenario.cluster.shape) ? resource::gpu : resource::cpu;
}

// The simulated executor sends no heartbeats, which would only wake the engine for nothing.
SchedulingConfig without_executor_timeouts(SchedulingConfig config) {
  config.executor_timeout = config.lease_timeout = 2 * longest_simulation;
  return config;
}

std::optional<RoomSampler> room_sampler_for(const Scenario& scenario,
                                            const Observation& observation) {
  if (scenario.config.topology_levels.empty() && !may_have_gpus(*scenario.cluster.shape)) {
    return std::nullopt;
  }
  Duration last_end{0};
  for (const SimulatedJob& job : scenario.jobs) {
    last_end = std::max(last_end, job.arrival + job.length);
  }
  return RoomSampler(std::min(last_end, observation.until.value_or(last_end)));
}

class Simulation {
 public:
  Simulation(const Scenario& scenario, const Observation& observation)
      : scenario_(scenario),
        observation_(observation),
        executor_(scenario.cluster.shape->name),
        engine_(without_executor_timeouts(scenario.config), 1, now_),
        room_(room_sampler_for(scenario, observation)),
        gang_domains_(*scenario.cluster.shape, scenario.config.topology_levels) {
    history_.resource = measured_resource(scenario);
    history_.capacity = capacity_of(*scenario.cluster.shape, history_.resource);
    history_.jobs.resize(scenario.jobs.size());
    if (!scenario.cluster.shape->node_templates.empty()) {
      autoscaler_.emplace(scenario, history_.resource);
    }
    set_up_engine();
  }

  History run(const ProgressListener& progress) && {
    while (const std::optional<Time> next = next_moment()) {
      if (observation_.until && *next - simulation_start > *observation_.until) {
        stop_the_clock();
        return finish();
      }
      sample_room_until(*next - simulation_start);
      now_ = std::max(now_, *next);
      end_due_runs();
      add_due_nodes();
      admit_due_jobs();
      engine_.schedule(now_);
      // Answering the engine's orders makes further changes, which must bear the same time.
      for (Changes changes; !(changes = engine_.take_changes()).empty();) apply(changes);
      if (autoscaler_ && autoscaler_->remove_idle_nodes(elapsed()))
        show_engine(autoscaler_->cluster());
      if (progress) progress(ended_jobs_, elapsed());
    }
    explain_stuck_jobs();
    return finish();
  }

 private:
  struct Member {
    std::uint32_t job = 0;
    // The first member stands for its trace job in the history.
    bool is_first = false;
    bool has_run = false;
    // In attempts that reached the time limit. It is taken to go on from a checkpoint.
    Duration progress{0};
  };
  struct ActiveRun {
    std::uint32_t job = 0;
    Amount held = 0;
    // Its index in the history's runs, if those are kept.
    std::size_t record = 0;
    // Set if it will reach its time limit.
    JobId overrunning;
    std::shared_ptr<const Placement> placement;
  };
  using Ending = std::pair<Time, RunId>;

  [[nodiscard]] Duration elapsed() const { return now_ - simulation_start; }

  // Nothing changes between two moments, so one look serves for all the samples between them.
  void sample_room_until(Duration time) {
    if (!room_ || !room_->is_due_before(time)) return;
    room_->record(room_of(engine_.clusters(now_), scenario_.config.topology_levels), time);
  }

  History finish() {
    sample_room_until(history_.length + Duration(1));
    if (room_) history_.room = std::move(*room_).finish(history_.length);
    history_.gang_spans = gang_domains_.spans();
    if (autoscaler_) {
      history_.growth = autoscaler_->history(history_.length);
      history_.capacity += history_.growth->most_capacity;
    }
    return std::move(history_);
  }

  void set_up_engine() {
    for (const RetryPolicy& policy : scenario_.retry_policies) engine_.put_retry_policy(policy);
    for (const QueueSpec& queue : scenario_.queues_without_jobs) engine_.put_queue(queue, now_);
    for (const QueueSpec& queue : scenario_.queues) {
      engine_.put_queue(queue, now_);
      job_sets_.push_back(std::make_shared<const JobSet>(JobSet{queue.name, "simulation"}));
    }
    show_engine(scenario_.merged_cluster.value_or(scenario_.cluster));
    engine_.reconcile({.executor = executor_, .instance = 1}, now_);
  }

  void show_engine(ExecutorRecord cluster) {
    cluster.last_heard = now_;
    engine_.refresh({&cluster, 1}, now_);
  }

  void add_due_nodes() {
    if (!autoscaler_) return;
    const std::vector<NodeShape> added = autoscaler_->add_due_nodes(elapsed());
    for (const NodeShape& node : added) gang_domains_.add(node);
    if (!added.empty()) show_engine(autoscaler_->cluster());
  }

  void count_on_node(const ActiveRun& run, int change) {
    if (autoscaler_) autoscaler_->count_run(run.placement->address.node, change, elapsed());
  }

  [[nodiscard]] std::optional<Time> next_moment() {
    while (!endings_.empty() && !runs_.contains(endings_.top().second)) endings_.pop();
    Time next = Time::max();
    if (!endings_.empty()) next = endings_.top().first;
    if (next_job_ < scenario_.jobs.size()) {
      next = std::min(next, simulation_start + scenario_.jobs[next_job_].arrival);
    }
    const bool is_idle = next == Time::max();
    if (is_idle && members_.empty()) return std::nullopt;
    next = std::min(next, engine_.next_wakeup().value_or(Time::max()));
    if (const auto change = autoscaler_ ? autoscaler_->next_change() : std::nullopt) {
      next = std::min(next, simulation_start + *change);
    }
    if (is_idle && next > last_change_ + longest_idle_wait) return std::nullopt;
    if (next > simulation_start + longest_simulation) return std::nullopt;
    return next;
  }

  void admit_due_jobs() {
    std::vector<NewJob> arrivals;
    std::vector<const SimulatedTies*> tied;
    while (next_job_ < scenario_.jobs.size() && scenario_.jobs[next_job_].arrival <= elapsed()) {
      if (const auto& ties = scenario_.jobs[next_job_].ties) tied.push_back(ties.get());
      add_next_item(arrivals);
      last_change_ = now_;
    }
    for (const SimulatedTies* ties : tied) {
      const JobId id = item_ids_[ties->item];
      const ConditionsPtr conditions =
          ties->conditions.empty() ? nullptr : fill_placeholders(ties->conditions, item_ids_);
      if (ties->array.indices) {
        engine_.admit(NewArray{id, ties->array, conditions});
      } else {
        std::ranges::lower_bound(arrivals, id, {}, &NewJob::id)->conditions = conditions;
      }
    }
    if (!arrivals.empty()) engine_.admit(arrivals, now_);
  }

  // A job, a trace's gang, or all the tasks of an array.
  void add_next_item(std::vector<NewJob>& arrivals) {
    const SimulatedJob& job = scenario_.jobs[next_job_];
    const auto add = [&](JobId id, bool is_first) {
      members_[id] = {.job = next_job_, .is_first = is_first};
      arrivals.push_back({.id = id, .job_set = job_sets_[job.queue], .traits = job.traits});
    };
    const ArrayIndices* indices = job.ties ? job.ties->array.indices.get() : nullptr;
    const JobId id =
        indices != nullptr ? ids_.next_array(indices->size(), now_) : ids_.next_job(now_);
    if (job.ties) {
      item_ids_.resize(std::max(item_ids_.size(), job.ties->item + 1));
      item_ids_[job.ties->item] = id;
    }
    if (indices != nullptr) {
      for (std::uint32_t ordinal = 0; ordinal < indices->size(); ++ordinal, ++next_job_)
        add(task_id(id, ordinal), true);
      return;
    }
    add(id, true);
    for (std::uint32_t member = 1; member < job.members; ++member) add(ids_.next_job(now_), false);
    ++next_job_;
  }

  void end_due_runs() {
    for (; !endings_.empty() && endings_.top().first <= now_; endings_.pop()) {
      const auto run = runs_.find(endings_.top().second);
      if (run == runs_.end()) continue;
      const SimulatedJob& job = scenario_.jobs[run->second.job];
      if (const auto member = members_.find(run->second.overrunning); member != members_.end()) {
        member->second.progress += job.length;
        end_run(run->first, ReportKind::failed, overrun_);
      } else {
        end_run(run->first, job.fails ? ReportKind::failed : ReportKind::succeeded, failure_);
      }
    }
  }

  void start_run(const Run& run) {
    Member& member = members_.at(run.job);
    member.has_run = true;
    if (member.is_first) {
      history_.jobs[member.job].has_started = true;
      history_.jobs[member.job].started = elapsed();
    }
    const Amount held = run.key->request.get(history_.resource);
    runs_[run.id] = {.job = member.job,
                     .held = held,
                     .record = history_.runs.size(),
                     .placement = run.placement};
    count_on_node(runs_[run.id], 1);
    if (observation_.keeps_runs) {
      history_.runs.push_back(
          {.job = member.job, .placement = run.placement, .started = elapsed()});
    }
    record_usage(member.job, held);
    const SimulatedJob& job = scenario_.jobs[member.job];
    const Duration left = job.length + job.past_limit - member.progress;
    if (left > job.length) runs_[run.id].overrunning = run.job;
    endings_.emplace(now_ + std::min(left, job.length), run.id);
    engine_.report(executor_, {.run = run.id, .kind = ReportKind::running, .at = now_}, now_);
  }

  void end_run(RunId id, ReportKind kind, const FailurePtr& failure = nullptr) {
    if (const auto run = runs_.extract(id)) {
      record_usage(run.mapped().job, -run.mapped().held);
      count_on_node(run.mapped(), -1);
      if (observation_.keeps_runs) {
        RunHistory& record = history_.runs[run.mapped().record];
        if (kind == ReportKind::succeeded) record.state = RunState::succeeded;
        if (kind == ReportKind::failed) record.state = RunState::failed;
        record.ended = elapsed();
      }
    }
    RunReport report{.run = id, .kind = kind, .at = now_};
    if (kind == ReportKind::failed) report.failure = failure;
    engine_.report(executor_, report, now_);
  }

  void record_usage(std::uint32_t job, Amount change) {
    last_change_ = now_;
    history_.length = elapsed();
    const std::uint32_t queue = scenario_.jobs[job].queue;
    std::vector<UsageStep>& steps = history_.usage;
    if (!steps.empty() && steps.back().at == elapsed() && steps.back().queue == queue) {
      steps.back().change += change;
    } else {
      steps.push_back({elapsed(), queue, change});
    }
  }

  void apply(const Changes& changes) {
    for (const Lease& lease : changes.leases) start_run(lease.run);
    gang_domains_.count(changes.leases);
    for (const NodeDemand& demand : changes.node_demands) {
      if (autoscaler_) autoscaler_->hear(demand, elapsed());
    }
    for (const JobEvent& event : changes.events) {
      if (event.kind != EventKind::preempted) continue;
      const Member& member = members_.at(event.job);
      if (member.is_first) ++history_.jobs[member.job].preemptions;
    }
    for (const RunUpdate& update : changes.runs) {
      const auto run = runs_.find(update.run.id);
      if (observation_.keeps_runs && run != runs_.end()) {
        history_.runs[run->second.record].state = std::max(update.run.state, RunState::running);
      }
    }
    for (const Stop& stop : changes.stops) end_run(stop.run, ReportKind::stopped);
    for (const JobUpdate& update : changes.jobs) {
      if (is_final(update.progress.state)) record_end(update);
    }
    for (const ArrayUpdate& array : changes.arrays) {
      if (array.has_failure) unsuccessful_.insert(array.id);
    }
    for (const JobId parent : changes.inquiries) {
      engine_.learn(std::array{ParentEnding{
          parent, unsuccessful_.contains(parent) ? Completion::failure : Completion::success}});
    }
  }

  void record_end(const JobUpdate& update) {
    const auto member = members_.extract(update.id);
    if (!member || !member.mapped().is_first) return;
    ++ended_jobs_;
    if (!item_ids_.empty() && update.progress.state != JobState::succeeded)
      unsuccessful_.insert(update.id);
    JobHistory& job = history_.jobs[member.mapped().job];
    job.ended = elapsed();
    if (!member.mapped().has_run) {
      job.fate = Fate::rejected;
      if ((update.failure || update.request) && history_.remarks.size() < most_remarks) {
        history_.remarks.push_back({member.mapped().job, update.failure ? update.failure->message
                                                                        : update.request->reason});
      }
    } else if (update.progress.state == JobState::preempted) {
      job.fate = Fate::preempted;
    } else {
      job.fate = update.progress.state == JobState::succeeded ? Fate::succeeded : Fate::failed;
    }
  }

  void stop_the_clock() {
    now_ = simulation_start + *observation_.until;
    history_.length = elapsed();
    for (JobHistory& job : history_.jobs) {
      if (job.fate == Fate::stuck) job.fate = Fate::unfinished;
    }
    // Utilisation counts from one step of a queue to its next.
    for (std::uint32_t queue = 0; queue < scenario_.queues.size(); ++queue) {
      history_.usage.push_back({elapsed(), queue, 0});
    }
  }

  void explain_stuck_jobs() {
    std::map<std::uint32_t, JobId> stuck;
    for (const auto& [id, member] : members_) {
      if (member.is_first) stuck[member.job] = id;
    }
    const std::size_t limit = history_.remarks.size() + most_remarks;
    for (const auto& [job, id] : stuck) {
      if (history_.remarks.size() == limit) break;
      if (auto why = engine_.explain(id, now_)) history_.remarks.push_back({job, why->summary});
    }
  }

  const Scenario& scenario_;
  const Observation observation_;
  const std::string executor_;
  const FailurePtr failure_ =
      std::make_shared<const Failure>(Failure{.message = "the simulated job failed"});
  const FailurePtr overrun_ = std::make_shared<const Failure>(
      Failure{Cause::deadline_exceeded, "the simulated job reached its time limit"});
  Time now_ = simulation_start;
  Time last_change_ = simulation_start;
  Engine engine_;
  std::optional<RoomSampler> room_;
  GangDomains gang_domains_;
  std::optional<Autoscaler> autoscaler_;
  IdSource ids_{1};
  std::vector<JobSetPtr> job_sets_;

  std::uint32_t next_job_ = 0;
  std::uint64_t ended_jobs_ = 0;
  absl::flat_hash_map<JobId, Member> members_;
  absl::flat_hash_map<RunId, ActiveRun> runs_;
  // Both only for a file with ties: the id of each item, and what has ended without succeeding.
  std::vector<JobId> item_ids_;
  absl::flat_hash_set<JobId> unsuccessful_;
  // Also holds those of runs that were stopped early.
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings_;
  History history_;
};

}  // namespace

History simulate(const Scenario& scenario, const ProgressListener& progress,
                 const Observation& observation) {
  return Simulation(scenario, observation).run(progress);
}

}  // namespace berth::simulator
