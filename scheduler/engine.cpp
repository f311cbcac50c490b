#include "scheduler/engine.h"

#include "scheduler/dry_run.h"
#include "scheduler/reports/cluster_standings.h"
#include "scheduler/reports/explainer.h"
#include "scheduler/reports/node_survey.h"
#include "scheduler/reports/queue_standings.h"
#include "scheduler/reports/timeline.h"
#include "scheduler/reports/window_standings.h"

namespace berth {

using namespace scheduler;

// Only the wiring: each part is handed those that it uses, all of which stand above it.
struct Engine::Parts {
  Parts(SchedulingConfig settings, std::uint64_t seed, Time now)
      : config(std::move(settings)), start(now), seed(seed) {}

  [[nodiscard]] const Job* find_job_or_task(JobId id) {
    const Array* array = ties.arrays().find(id);
    return array == nullptr ? jobs.find(id) : ties.arrays().find_foremost_task(*array);
  }

  const SchedulingConfig config;
  const Time start;
  const std::uint64_t seed;
  jobdb::JobDb jobs;
  jobdb::Journal journal{jobs};

  WorkMeter work;
  ChangeTracker changes;
  JobClasses classes{config};
  Queues queues{jobs, changes, [this](const Queue& moved, int sign) {
                  usage.count_above(moved, sign);
                  consumption.count_above(moved, sign);
                }};
  Capacity capacity{config, start, changes};
  Usage usage{capacity.fleet().slots(), queues, changes};
  Usage evicted{capacity.fleet().slots(), queues, changes};
  Consumption consumption{capacity};
  Runs runs{capacity, usage, changes};
  Demand demand{runs, usage, changes};
  Reservations reservations{config, runs, changes};
  RateLimits rate_limits{config};
  RunHistory history{config, jobs};

  Scorer scorer{capacity, work};
  NodeFinder nodes{capacity, reservations, changes, scorer, work};
  Guarantees guarantees{capacity, queues, runs, demand, usage, changes, work};
  Caps caps{capacity, usage, evicted, runs, reservations, guarantees};
  Budgets budgets{capacity, queues, consumption, changes};
  ShareTree shares{
      {capacity, runs, demand, usage, consumption, caps, guarantees, budgets, changes}};
  Judge judge{capacity, classes, caps, work};
  Assigner assigner{capacity, judge, caps, work};
  Arrivals arrivals{jobs};
  Ties ties{jobs, journal, arrivals};
  Lines lines{
      {jobs, queues, capacity.fleet(), demand, changes, judge, assigner, work, config, history}};
  Plan plan{{jobs, capacity, runs, usage, evicted, reservations, rate_limits, changes, caps, lines,
             work}};

  BackfillRules backfill{capacity, reservations, shares};
  EarliestFitFinder earliest{capacity, runs, work};
  Reserver reserver{{jobs, capacity, runs, reservations, changes, lines, caps, nodes, backfill,
                     earliest, plan, work}};
  VictimFinder victims{{jobs, capacity, runs, reservations, changes, caps, shares, backfill, work}};
  const Decider::Parts rules{capacity, runs,  reservations, rate_limits, caps, guarantees,
                             budgets,  nodes, backfill,     victims,     work};
  Decider decider{rules};
  LimitReserver limit_reserver{{jobs, capacity, runs, reservations, changes, lines, caps,
                                guarantees, budgets, nodes, plan, work}};

  Leases leases{jobs, journal, capacity, runs, seed};
  RetryRules retries{jobs, queues, capacity, assigner};
  Aftermath aftermath{capacity, runs, usage, changes};
  Overruns overruns{{jobs, capacity, runs, reservations, history, changes}};
  Endings endings{{jobs, journal, capacity, runs, reservations, changes, arrivals, ties, lines,
                   plan, retries, aftermath, consumption}};
  Intake intake{{jobs, journal, queues, classes, capacity, runs, consumption, assigner, arrivals,
                 ties, lines, endings, scorer, work, history}};
  JobCommands commands{
      {jobs, journal, queues, capacity, runs, arrivals, ties, lines, plan, endings, work}};
  NodeHealth health{{jobs, capacity, runs, changes, work}};
  Reconciliation reconciliation{{jobs, journal, capacity, runs, consumption, changes, plan, leases,
                                 endings, health, history}};

  Rounds rounds{{jobs, demand, reservations, changes, shares, lines, rules, decider, reserver,
                 limit_reserver, plan, work},
                {capacity.maintenance(), reconciliation, aftermath, overruns, budgets, runs,
                 arrivals, ties, intake, commands, endings, leases, health}};

  Growth growth{{capacity, queues, reservations, caps, budgets, shares, lines, decider, reserver,
                 limit_reserver, work}};

  GrowthWords growth_words{capacity, caps, budgets, growth};
  WaitWords words{capacity, caps, guarantees, budgets, reservations, nodes, work};
  Forecaster forecaster{{jobs, capacity, runs, demand, reservations, changes, shares, lines, nodes,
                         backfill, earliest, plan, work, history}};
  Explainer explainer{{jobs, queues, capacity, runs, reservations, shares, assigner, ties, lines,
                       decider, words, forecaster, work}};
  const SurveyParts fleet{jobs, capacity, runs, reservations, scorer, health, seed};
  QueueStandings standings{
      {jobs, queues, capacity, usage, caps, budgets, shares, arrivals, lines, plan}};
  DryRuns dry_runs{{jobs, queues, classes, capacity, runs, reservations, assigner, lines, decider,
                    words, growth_words, plan, rounds, work}};
};

namespace {

constexpr Work work_per_pool_query_step = 200'000;

RunView view_of(const Allocation& run) {
  return {run.run, run.job_set, (run.host == nullptr ? run.pool : run.host)->name()};
}

}  // namespace

Engine::Engine(SchedulingConfig config, std::uint64_t seed, Time now)
    : parts_(std::make_unique<Parts>(std::move(config), seed, now)) {}

Engine::~Engine() = default;

Engine::Parts& Engine::at(Time now) {
  parts_->capacity.advance(now);
  return *parts_;
}

void Engine::put_queue(QueueSpec queue, Time now) { put_queues({std::move(queue)}, now); }

void Engine::put_queues(std::vector<QueueSpec> queues, Time now) {
  for (const Queue* changed : at(now).queues.put(std::move(queues))) parts_->lines.follow(*changed);
}

Status Engine::remove_queue(std::string_view name) { return parts_->queues.remove(name); }

void Engine::put_retry_policy(RetryPolicy policy) { parts_->retries.put_policy(std::move(policy)); }

void Engine::remove_retry_policy(std::string_view name) { parts_->retries.remove_policy(name); }

void Engine::cordon(Cordon cordon) {
  const NodeAddress address = cordon.address;
  parts_->capacity.set_cordon(address, std::move(cordon));
}

void Engine::uncordon(const NodeAddress& address) {
  parts_->capacity.set_cordon(address, std::nullopt);
}

void Engine::forgive(const NodeAddress& node) { parts_->health.forgive(node); }

void Engine::put_window(MaintenanceWindow window, Time now) {
  Maintenance& maintenance = at(now).capacity.maintenance();
  maintenance.advance(parts_->capacity.now());
  maintenance.put(std::move(window));
  parts_->rounds.follow_fleet();
}

void Engine::remove_window(std::string_view name, Time now) {
  at(now).capacity.maintenance().remove(name);
  parts_->rounds.follow_fleet();
}

std::vector<WindowStanding> Engine::windows(Time now) {
  WindowSurvey survey;
  while (!advance(survey, now)) {
  }
  return std::move(survey.windows);
}

std::vector<JobInTheWay> Engine::jobs_in_the_way(std::string_view window) const {
  return list_jobs_in_the_way(parts_->jobs, parts_->capacity, parts_->runs, window);
}

void Engine::refresh(std::span<const ExecutorRecord> executors, Time now) {
  at(now).reconciliation.refresh(executors);
  parts_->rounds.follow_fleet();
}

Status Engine::check_gangs(std::string_view queue, std::span<const JobTraits> jobs) const {
  return parts_->jobs.check_gangs(queue, jobs);
}

void Engine::admit(std::span<const NewJob> jobs, Time now) {
  Intake& intake = at(now).intake;
  for (const NewJob& job : jobs) intake.admit(job);
}

void Engine::admit(const NewArray& array) { parts_->ties.add(array); }

void Engine::learn(std::span<const ParentEnding> parents) { parts_->ties.learn(parents); }

void Engine::recall_deleted_queue(std::string_view name, std::string_view parent) {
  parts_->queues.recall_deleted(name, parent);
}

void Engine::recall(const PastUse& use) { parts_->intake.recall(use); }

void Engine::recall(const PastRun& run) { parts_->history.recall(run); }

void Engine::restore(const NewJob& job, const JobProgress& progress, const Run* run, Time now) {
  at(now).intake.restore(job, progress, run);
  if (progress.state != JobState::queued) parts_->reconciliation.note_restored_run();
}

void Engine::recall(const HealthRecords& records, Time now) { at(now).health.recall(records); }

void Engine::take_over_from(const Engine& earlier, Time now) {
  Parts& own = at(now);
  Parts& before = *earlier.parts_;
  Counterparts same;
  same.match_nodes(before.capacity.fleet(), own.capacity.fleet());
  same.match_queues(before.queues, own.queues);
  same.match_users(before.jobs, own.jobs);
  same.set_arrays(own.ties.arrays().match(before.ties.arrays()));
  own.health.take_over_from(before.health, same);
  own.lines.take_turns_from(before.lines, before.reservations, same);
  own.growth.take_over_from(before.growth, same);
  for (const RunListing& listing : earlier.listings()) reconcile(listing, now);
}

std::optional<JobId> Engine::find_foreign_job(const JobSelector& jobs) {
  return parts_->commands.find_foreign(jobs);
}

std::size_t Engine::cancel(const JobSelector& jobs, Request request, Time now) {
  return at(now).commands.give(JobCommands::Verb::cancel, jobs, std::move(request));
}

std::size_t Engine::preempt(const JobSelector& jobs, Request request, Time now) {
  return at(now).commands.give(JobCommands::Verb::preempt, jobs, std::move(request));
}

std::size_t Engine::reprioritize(const JobSelector& jobs, std::uint32_t priority, Request request,
                                 Time now) {
  return at(now).commands.give(JobCommands::Verb::reprioritize, jobs, std::move(request), priority);
}

std::uint32_t Engine::next_promotion() { return parts_->jobs.next_promotion(); }

std::size_t Engine::promote(const JobSelector& jobs, std::uint32_t promotion, Time now) {
  return at(now).commands.give(JobCommands::Verb::promote, jobs, {}, promotion);
}

std::size_t Engine::set_held(const JobSelector& jobs, bool is_held, Time now) {
  const auto verb = is_held ? JobCommands::Verb::hold : JobCommands::Verb::release;
  return at(now).commands.give(verb, jobs, {});
}

bool Engine::throttle(JobId array, std::uint32_t most_tasks, Time now) {
  return at(now).commands.throttle(array, most_tasks);
}

std::size_t Engine::requeue(const NodeAddress& place, const Request& request, Time now) {
  return at(now).commands.drain(place, request);
}

std::size_t Engine::requeue_jobs(const JobSelector& jobs, Request request, Time now) {
  return at(now).commands.give(JobCommands::Verb::requeue, jobs, std::move(request));
}

bool Engine::has_unfinished_orders() const { return parts_->commands.are_unfinished(); }

void Engine::reconcile(const RunListing& listing, Time now) {
  at(now).reconciliation.take_listing(listing);
  if (listing.resend) parts_->growth.resend_to(listing.executor);
}

void Engine::disconnect(std::string_view executor) {
  parts_->capacity.disconnect(parts_->capacity.executor(executor));
}

std::vector<RunListing> Engine::listings() const { return parts_->reconciliation.listings(); }

void Engine::report(std::string_view executor, const RunReport& report, Time now) {
  at(now).reconciliation.take_report(executor, report);
}

void Engine::report_failed_growth(std::string_view executor, std::string_view node_template,
                                  std::string reason, Time now) {
  at(now).growth.fail(executor, node_template, std::move(reason));
}

void Engine::limit_changes(std::size_t jobs) { parts_->rounds.limit_changes(jobs); }

void Engine::schedule(Time now) {
  // Before it for restored runs, and after it for the jobs that it took in.
  parts_->scorer.catch_up();
  at(now).rounds.run();
  if (!parts_->capacity.templates().empty()) {
    parts_->growth.follow_round(parts_->rounds.next_wakeup().value_or(Time::max()) > now);
  }
  parts_->scorer.catch_up();
}

std::optional<Time> Engine::next_wakeup() const {
  const std::optional<Time> round = parts_->rounds.next_wakeup();
  const std::optional<Time> survey = parts_->growth.next_wakeup();
  return !survey || (round && *round < *survey) ? round : survey;
}

Changes Engine::take_changes() {
  parts_->intake.record_unjudged();
  Changes changes = parts_->journal.take();
  changes.node_demands = parts_->growth.take_demands();
  // A lease that was to be sent again may have been overtaken by the end of its run.
  const auto has_ended = [](const RunUpdate& update) { return is_final(update.run.state); };
  if (changes.leases.empty() || std::ranges::none_of(changes.runs, has_ended)) return changes;
  std::erase_if(changes.leases, [&](const Lease& lease) {
    const Allocation* run = parts_->runs.find(lease.run.id);
    return run == nullptr || run->phase != Phase::live;
  });
  return changes;
}

HealthRecords Engine::take_health_changes() { return parts_->health.take_changes(); }

bool Engine::advance(PoolQuery& query, Time now) {
  Parts& parts = at(now);
  const Queue* queue = parts.queues.find(query.queue);
  const Work start = parts.work.total();
  for (; query.units_done < query.units.size(); ++query.units_done) {
    if (parts.work.since(start) > work_per_pool_query_step) return false;
    const AskedUnit& unit = query.units[query.units_done];
    const PoolAssignment assignment =
        parts.assigner.describe(parts.assigner.verdict_on(unit.group), queue);
    for (const std::size_t member : unit.members) query.answers[member] = assignment;
  }
  return true;
}

bool Engine::advance(DryRun& dry_run, Time now) { return at(now).dry_runs.advance(dry_run); }

bool Engine::advance(ClusterSurvey& survey, Time now) {
  return advance_survey(at(now).fleet, survey, now);
}

bool Engine::advance(NodeSurvey& survey, Time now) { return advance_survey(at(now).fleet, survey); }

bool Engine::advance(PlaceSurvey& survey, Time now) {
  return advance_survey(at(now).fleet, survey);
}

bool Engine::advance(WindowSurvey& survey, Time now) {
  return advance_survey(at(now).fleet, survey);
}

bool Engine::advance(TimelineSurvey& survey, Time now) {
  Parts& parts = at(now);
  return TimelineMaker({parts.fleet, parts.jobs, parts.demand, parts.history, parts.lines,
                        parts.forecaster, parts.work, [&](JobId job) { return explain(job, now); }})
      .advance(survey);
}

std::vector<PoolAssignment> Engine::assign_pools(std::string_view queue,
                                                 std::span<const JobTraits> jobs, Time now) {
  PoolQuery query(std::string(queue), {jobs.begin(), jobs.end()});
  while (!advance(query, now)) {
  }
  return std::move(query.answers);
}

std::optional<PoolAssignment> Engine::assign_pools(JobId job, Time now) {
  Parts& parts = at(now);
  const Job* live = parts.find_job_or_task(job);
  if (live == nullptr) return std::nullopt;
  if (live->state != JobState::queued) {
    return PoolAssignment{.pools = {parts.runs[live->run].pool->name()}};
  }
  return parts.assigner.describe(parts.lines.verdict_of(*live), &parts.queues.of(*live));
}

std::optional<Explanation> Engine::explain(JobId job, Time now) {
  const Job* live = parts_->find_job_or_task(job);
  if (live == nullptr) return std::nullopt;
  Explanation explanation = at(now).explainer.explain(*live);
  const Job& leader = parts_->jobs.leader(*live);
  const Lane* lane = parts_->lines.lane_of(leader);
  if (lane != nullptr && lane->shape->needs.may_grow) {
    parts_->growth_words.amend(*lane, parts_->lines.position_of(leader, lane->verdict()),
                               explanation);
  }
  return explanation;
}

std::vector<DryRunOutcome> Engine::dry_run(std::string_view queue, std::span<const JobTraits> jobs,
                                           Time now) {
  DryRun question(std::string(queue), {jobs.begin(), jobs.end()});
  while (!advance(question, now)) {
  }
  return std::move(question.outcomes);
}

std::uint64_t Engine::queued_jobs(std::string_view queue) const {
  const Queue* found = parts_->queues.find(queue);
  return found == nullptr ? 0 : parts_->standings.queued_jobs(*found);
}

std::uint64_t Engine::live_jobs(std::string_view queue) const {
  const Queue* found = parts_->queues.find(queue);
  return found == nullptr ? 0 : parts_->queues.live_jobs(*found);
}

std::vector<std::string> Engine::children_of(std::string_view queue, std::size_t most) const {
  std::vector<std::string> names;
  if (const Queue* found = parts_->queues.find(queue)) {
    for (const auto& [id, child] : found->children) {
      if (names.size() == most) break;
      names.push_back(child->spec.name);
    }
  }
  return names;
}

JobSetPtr Engine::job_set_of(JobId job) const {
  const Job* live = parts_->find_job_or_task(job);
  return live == nullptr ? nullptr : parts_->jobs.job_set(*live);
}

std::vector<JobId> Engine::head_of_queue(std::string_view queue, std::size_t count) const {
  std::vector<JobId> ids;
  if (const Queue* found = parts_->queues.find(queue)) {
    const auto any_lane = [](const Lane&) { return true; };
    for (const JobInLine& job : first_in_line(parts_->lines.of(*found), count, any_lane)) {
      ids.push_back(job.position.job);
    }
  }
  return ids;
}

std::vector<std::string> Engine::pools() const {
  std::vector<std::string> names;
  for (const Pool* pool : parts_->capacity.known_pools()) names.push_back(pool->name());
  return names;
}

std::vector<QueueStanding> Engine::queues(Time now, std::string_view name) {
  const Queue* only = parts_->queues.find(name);
  if (only == nullptr && !name.empty()) return {};
  return at(now).standings.list(only);
}

std::vector<ClusterStanding> Engine::clusters(Time now) const {
  ClusterSurvey survey;
  while (!advance_survey(parts_->fleet, survey, now)) {
  }
  return std::move(survey.clusters);
}

std::vector<NodeStanding> Engine::nodes(std::string_view executor, std::string_view pool,
                                        std::string_view name) const {
  NodeSurvey survey{.filters = {std::string(executor), std::string(pool), std::string(name)},
                    .page_size = SIZE_MAX};
  while (!advance_survey(parts_->fleet, survey)) {
  }
  return std::move(survey.nodes);
}

std::optional<NodeDetails> Engine::describe_node(const NodeAddress& address, Time now) {
  const Node* node = at(now).capacity.fleet().find_node(address);
  if (node == nullptr || node->shape == nullptr) return std::nullopt;
  return node_details(parts_->fleet, *node);
}

std::vector<SickNode> Engine::sick_nodes() const { return parts_->health.sick_nodes(); }

std::vector<TemplateStanding> Engine::node_templates() const {
  return parts_->growth.requests().standings();
}

std::vector<QueuedGroup> Engine::queued_groups(Time now) {
  return at(now).standings.group_queued_jobs();
}

void Engine::for_each_run(const std::function<void(const RunView&)>& visit) const {
  parts_->runs.for_each_run([&](const Allocation& run) {
    if (run.phase == Phase::live) visit(view_of(run));
  });
}

std::optional<RunView> Engine::find_run(RunId run) const {
  const Allocation* found = parts_->runs.find(run);
  return found == nullptr ? std::nullopt : std::optional(view_of(*found));
}

std::uint64_t Engine::fleet_revision() const { return parts_->capacity.fleet().revision(); }

AssignerCounters Engine::assigner_counters() const { return parts_->assigner.counters(); }

std::uint64_t Engine::work_done() const { return parts_->work.total(); }

}  // namespace berth
