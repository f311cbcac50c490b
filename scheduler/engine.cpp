#include "scheduler/engine.h"

#include <algorithm>

#include "scheduler/endings.h"
#include "scheduler/explanation.h"
#include "scheduler/intake.h"
#include "scheduler/orders.h"
#include "scheduler/queries.h"
#include "scheduler/reconciliation.h"
#include "scheduler/round.h"
#include "scheduler/standings.h"

namespace berth {

using scheduler::Orders;

struct Engine::State : scheduler::World {
  using World::World;

  // Every call that has the time starts here.
  World& at(Time time) {
    if (time > now()) site.advance(time);
    return *this;
  }

  // For answers that read lanes.
  World& settled_at(Time time) {
    scheduler::catch_up(at(time));
    return *this;
  }

  Orders orders{*this};
  // Since the last `take_changes`.
  std::vector<jobdb::Ticket> admitted;
  bool has_restored_runs = false;
};

namespace {

RunView view_of(const scheduler::Holding& holding) {
  return {holding.run, holding.job_set,
          (holding.host == nullptr ? holding.pool : holding.host)->name()};
}

}  // namespace

Engine::Engine(SchedulingConfig config, std::uint64_t seed, Time now)
    : state_(std::make_unique<State>(std::move(config), seed, now)) {}

Engine::~Engine() = default;

void Engine::put_queue(QueueSpec queue, Time now) {
  scheduler::Queue& known = state_->at(now).site.queue(state_->jobs.roster(queue.name).id);
  known.spec = std::move(queue);
  known.exists = true;
  for (scheduler::Pool& pool : state_->site.all_pools()) pool.gain_room();
}

Status Engine::remove_queue(std::string_view name) {
  scheduler::Queue* queue = state_->find_queue(name);
  if (queue == nullptr) return {};
  if (const std::uint64_t jobs = state_->jobs.find_roster(name)->jobs; jobs > 0) {
    return fail(ErrorCode::failed_precondition,
                "queue {0} has {1} unfinished job{2}; wait, or cancel with: berth cancel --queue "
                "{0} --all",
                name, jobs, jobs == 1 ? "" : "s");
  }
  queue->exists = false;
  return {};
}

void Engine::put_retry_policy(RetryPolicy policy) {
  RetryPolicy& known = state_->retry_policies[policy.name];
  known = std::move(policy);
}

void Engine::remove_retry_policy(std::string_view name) {
  state_->retry_policies.erase(std::string(name));
}

void Engine::cordon(Cordon cordon) {
  const NodeAddress address = cordon.address;
  state_->site.set_cordon(address, std::move(cordon));
}

void Engine::uncordon(const NodeAddress& address) {
  state_->site.set_cordon(address, std::nullopt);
}

void Engine::refresh(std::span<const ExecutorRecord> executors, Time now) {
  scheduler::refresh_fleet(state_->at(now), executors);
  scheduler::catch_up(*state_);
}

Status Engine::check_gangs(std::string_view queue, std::span<const JobTraits> jobs) const {
  return state_->jobs.check_gangs(queue, jobs);
}

void Engine::admit(std::span<const NewJob> jobs, Time now) {
  for (const NewJob& job : jobs) {
    const jobdb::Job* added = scheduler::admit_job(state_->at(now), job);
    if (added != nullptr) state_->admitted.push_back({added->id, added->self});
  }
}

void Engine::restore(const NewJob& job, const JobProgress& progress, const Run* run, Time now) {
  scheduler::restore_job(state_->at(now), job, progress, run);
  state_->has_restored_runs |= progress.state != JobState::queued;
}

std::size_t Engine::cancel(const JobSelector& jobs, Request request, Time now) {
  state_->settled_at(now);
  return state_->orders.give(Orders::Kind::cancel, jobs, std::move(request));
}

std::size_t Engine::preempt(const JobSelector& jobs, Request request, Time now) {
  state_->settled_at(now);
  return state_->orders.give(Orders::Kind::preempt, jobs, std::move(request));
}

std::size_t Engine::reprioritize(const JobSelector& jobs, std::uint32_t priority, Request request,
                                 Time now) {
  state_->settled_at(now);
  return state_->orders.give(Orders::Kind::reprioritize, jobs, std::move(request), priority);
}

std::size_t Engine::requeue(const NodeAddress& place, const Request& request, Time now) {
  return scheduler::requeue_place(state_->at(now), place, request);
}

bool Engine::has_unfinished_orders() const { return state_->orders.are_unfinished(); }

void Engine::reconcile(const RunListing& listing, Time now) {
  scheduler::take_listing(state_->at(now), listing);
}

void Engine::disconnect(std::string_view executor) {
  scheduler::Executor& known = state_->site.executor(executor);
  if (!std::exchange(known.connected, false)) return;
  known.expected_until = state_->now() + scheduler::reconnect_patience;
}

void Engine::report(std::string_view executor, const RunReport& report, Time now) {
  scheduler::take_report(state_->at(now), executor, report);
}

void Engine::schedule(Time now) {
  scheduler::World& world = state_->at(now);
  if (std::exchange(state_->has_restored_runs, false)) scheduler::lose_homeless_runs(world);
  if (world.rate_allows_at && *world.rate_allows_at <= world.now()) {
    world.rate_allows_at.reset();
    for (scheduler::Pool& pool : world.site.all_pools()) pool.dirty = true;
  }
  scheduler::expire_leases(world);
  scheduler::expire_timers(world);
  scheduler::wake_parked(world);
  state_->orders.carry_out();
  scheduler::run_round(world);
}

std::optional<Time> Engine::next_wakeup() const {
  State& state = *state_;
  if (state.orders.are_unfinished() || !state.queues_with_arrivals.empty() ||
      state.has_restored_runs || state.lines.is_behind() ||
      std::ranges::any_of(state.site.known_pools(), &scheduler::Pool::dirty)) {
    return Time{};
  }
  Time next = Time::max();
  const auto include_first = [&](const auto& timers) {
    if (!timers.empty()) next = std::min(next, timers.begin()->first);
  };
  include_first(state.parked);
  include_first(state.stop_deadlines);
  include_first(state.penalties);
  for (const std::optional<Time> time : {state.rate_allows_at, scheduler::next_lease_expiry(state),
                                         state.site.next_change_of_availability()}) {
    next = std::min(next, time.value_or(Time::max()));
  }
  return next == Time::max() ? std::nullopt : std::optional(next);
}

Changes Engine::take_changes() {
  for (const jobdb::Ticket ticket : std::exchange(state_->admitted, {})) {
    jobdb::Job* job = state_->jobs.find(ticket);
    if (job != nullptr && job->awaiting_verdict && !job->stored_as_awaiting) {
      state_->journal.update(*job);
    }
  }
  Changes changes = state_->journal.take();
  // A lease that was to be sent again may have been overtaken by the end of its run.
  std::erase_if(changes.leases, [&](const Lease& lease) {
    const scheduler::Holding* holding = state_->holdings.find(lease.run.id);
    return holding == nullptr || holding->phase != scheduler::Phase::live;
  });
  return changes;
}

std::vector<PoolAssignment> Engine::assign_pools(std::string_view queue,
                                                 std::span<const JobTraits> jobs, Time now) {
  return scheduler::assign_unsubmitted(state_->at(now), queue, jobs);
}

std::optional<PoolAssignment> Engine::assign_pools(JobId job, Time now) {
  scheduler::World& world = state_->settled_at(now);
  const jobdb::Job* live = world.jobs.find(job);
  if (live == nullptr) return std::nullopt;
  if (live->state != JobState::queued) {
    return PoolAssignment{.pools = {world.holdings[live->run].pool->name()}};
  }
  return world.assigner.describe(*scheduler::verdict_of(world, *live), &world.queue_of(*live));
}

std::optional<Explanation> Engine::explain(JobId job, Time now) {
  jobdb::Job* live = state_->jobs.find(job);
  if (live == nullptr) return std::nullopt;
  return scheduler::explain_job(state_->settled_at(now), *live);
}

std::vector<DryRunOutcome> Engine::dry_run(std::string_view queue, std::span<const JobTraits> jobs,
                                           Time now) {
  return scheduler::rehearse(state_->at(now), queue, jobs);
}

std::uint64_t Engine::queued_jobs(std::string_view queue) const {
  const scheduler::Queue* found = state_->find_queue(queue);
  return found == nullptr ? 0 : state_->jobs.find_roster(queue)->jobs - found->running_jobs;
}

std::vector<JobId> Engine::head_of_queue(std::string_view queue, std::size_t count) const {
  const scheduler::Queue* found = state_->find_queue(queue);
  return found == nullptr ? std::vector<JobId>() : scheduler::first_in_line(*found, count);
}

std::vector<std::string> Engine::pools() const {
  std::vector<std::string> names;
  for (const scheduler::Pool* pool : state_->site.known_pools()) names.push_back(pool->name());
  return names;
}

std::vector<QueueStanding> Engine::queues(Time now) {
  return scheduler::queue_standings(state_->settled_at(now));
}

std::vector<ClusterStanding> Engine::clusters(Time now) const {
  return scheduler::cluster_standings(*state_, now);
}

std::vector<NodeStanding> Engine::nodes(std::string_view executor, std::string_view pool,
                                        std::string_view name) const {
  return scheduler::node_standings(*state_, executor, pool, name);
}

std::vector<QueuedGroup> Engine::queued_groups(Time now) {
  return scheduler::group_queued_jobs(state_->settled_at(now));
}

void Engine::for_each_run(const std::function<void(const RunView&)>& visit) const {
  state_->holdings.for_each_run([&](const scheduler::Holding& holding) {
    if (holding.phase == scheduler::Phase::live) visit(view_of(holding));
  });
}

std::optional<RunView> Engine::find_run(RunId run) const {
  const scheduler::Holding* holding = state_->holdings.find(run);
  return holding == nullptr ? std::nullopt : std::optional(view_of(*holding));
}

std::uint64_t Engine::work_done() const { return state_->work + state_->assigner.work(); }

AssignerCounters Engine::assigner_counters() const { return state_->assigner.counters(); }

}  // namespace berth
