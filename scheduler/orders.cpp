#include "scheduler/orders.h"

#include <algorithm>

#include "scheduler/claims.h"
#include "scheduler/endings.h"

namespace berth::scheduler {
namespace {

// A step's commit is what leases wait for. Leaving a line needs none, so it can go much faster.
constexpr std::size_t jobs_per_step = 2500;
constexpr std::size_t jobs_out_of_line_per_step = 100'000;

template <typename Item>
bool is_selected(const std::vector<Item>& wanted, const Item& item) {
  return wanted.empty() || std::ranges::find(wanted, item) != wanted.end();
}

bool is_at(const Holding& holding, const NodeAddress& place) {
  return holding.node->cluster->name == place.executor &&
         (place.node.empty() || holding.node->name == place.node);
}

bool is_in_pools(World& world, const Job& job, const std::vector<std::string>& pools) {
  if (pools.empty()) return true;
  if (job.state != JobState::queued)
    return is_selected(pools, world.holdings[job.run].pool->name());
  const VerdictPtr verdict = verdict_of(world, job);
  return std::ranges::any_of(verdict->pools, [&](const PoolVerdict& each) {
    return each.fit == Fit::fits && is_selected(pools, each.pool->name());
  });
}

bool is_selected(World& world, const Job& job, const JobSelector& selector) {
  const JobSet& job_set = *world.jobs.job_set(job);
  return is_selected(selector.queues, job_set.queue) &&
         (!selector.job_set || *selector.job_set == job_set.name) &&
         is_selected(selector.states, job.state) &&
         is_selected(selector.priority_classes, world.jobs.key(job)->priority_class) &&
         (!selector.place ||
          (job.state != JobState::queued && is_at(world.holdings[job.run], *selector.place))) &&
         is_in_pools(world, job, selector.pools);
}

template <typename Visitor>
void for_each_candidate(World& world, const JobSelector& selector, const Visitor& visit) {
  if (!selector.ids.empty()) {
    for (const JobId id : std::set(selector.ids.begin(), selector.ids.end())) {
      if (Job* job = world.jobs.find(id)) visit(*job);
    }
    return;
  }
  for (const Queue& queue : world.site.queues()) {
    const jobdb::JobDb::Roster* roster = world.jobs.find_roster(queue.spec.name);
    if (roster == nullptr || !is_selected(selector.queues, queue.spec.name)) continue;
    for (const auto& [name, job_set] : roster->job_sets) {
      if (!selector.job_set || *selector.job_set == name)
        world.jobs.for_each_in_set(job_set, visit);
    }
  }
}

std::string by_whom(const Request& request) {
  return fmt::format("{}{}{}{}", request.user.empty() ? "" : " by ", request.user,
                     request.reason.empty() ? "." : ": ", request.reason);
}

}  // namespace

std::size_t Orders::give(Kind kind, const JobSelector& selector, Request request,
                         std::uint32_t priority) {
  Order order{kind, std::make_shared<const Request>(std::move(request)), priority,
              !selector.ids.empty()};
  for_each_candidate(world_, selector, [&](Job& job) {
    if (!is_selected(world_, job, selector)) return;
    ++job.pending_orders;
    order.jobs.push_back({job.id, job.self});
  });
  const std::size_t covered = order.jobs.size();
  orders_.push_back(std::move(order));
  if (orders_.size() == 1) carry_out();
  return covered;
}

// Jobs that are about to be cancelled would hold up those behind them.
void Orders::clear_lines() {
  std::size_t left = jobs_out_of_line_per_step;
  for (Order& order : orders_) {
    for (; order.kind == Kind::cancel && order.out_of_line < order.jobs.size();
         ++order.out_of_line) {
      if (left-- == 0) return;
      if (Job* job = world_.jobs.find(order.jobs[order.out_of_line]))
        take_out_of_line(world_, *job);
    }
  }
}

void Orders::carry_out() {
  clear_lines();
  for (std::size_t left = jobs_per_step; !orders_.empty(); orders_.pop_front()) {
    Order& order = orders_.front();
    for (; order.done < order.jobs.size(); ++order.done) {
      if (left-- == 0) return;
      Job* job = world_.jobs.find(order.jobs[order.done]);
      if (job == nullptr) continue;
      ++world_.work;
      --job->pending_orders;
      if (order.kind == Kind::cancel) cancel_job(world_, *job, order.request);
      if (order.kind == Kind::preempt) preempt(*job, order);
      if (order.kind == Kind::reprioritize) reprioritize(*job, order);
    }
  }
}

void Orders::preempt(Job& job, const Order& order) {
  world_.journal.event(EventKind::preempting, job, world_.now()).request = order.request;
  if (job.state == JobState::queued || !world_.holdings[job.run].job_class->rules.preemptible)
    return;
  preempt_job(world_, job,
              {.failure = jobdb::make_failure(Cause::evicted,
                                              "Preempted on request" + by_whom(*order.request)),
               .request = order.request});
}

void Orders::reprioritize(Job& job, const Order& order) {
  const auto announce = [&](EventKind kind) {
    JobEvent& event = world_.journal.event(kind, job, world_.now());
    event.request = order.request;
    event.new_priority = order.priority;
  };
  if (order.names_jobs) announce(EventKind::reprioritizing);
  if (job.priority == order.priority) return;
  Job& leader = world_.jobs.leader(job);
  Lane* lane = world_.lines.lane_of(leader);
  world_.lines.leave(leader);
  job.priority = order.priority;
  if (lane != nullptr) world_.lines.join(leader, *lane->shape);
  world_.journal.update(job);
  announce(EventKind::reprioritized);
}

std::size_t requeue_place(World& world, const NodeAddress& place, const Request& request) {
  const Cluster* cluster = world.site.fleet.find_cluster(place.executor);
  if (cluster == nullptr) return 0;
  std::vector<JobId> jobs;
  for (const Ref ref : world.holdings.in_cluster(*cluster)) {
    const Holding& holding = world.holdings[ref];
    if (holding.job != no_ref && is_at(holding, place)) jobs.push_back(world.jobs[holding.job].id);
  }
  const std::string reason = fmt::format(
      "{} was drained{}", place.node.empty() ? "Cluster " + place.executor : "Node " + place.node,
      by_whom(request));
  std::size_t requeued = 0;
  for (const JobId id : jobs) {
    Job* job = world.jobs.find(id);
    if (job == nullptr) continue;
    withdraw_claim(world, *job);
    if (job->run == no_ref) continue;
    requeued += world.jobs.unit(*job).size();
    requeue_run(world, world.holdings[job->run], reason, Presence::held);
  }
  return requeued;
}

}  // namespace berth::scheduler
