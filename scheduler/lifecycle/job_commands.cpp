#include "scheduler/lifecycle/job_commands.h"

#include <algorithm>
#include <set>

namespace berth::scheduler {
namespace {

// Leaving a line needs no commit, so it can go much faster than the rest of a step.
constexpr std::size_t jobs_out_of_line_per_step = 100'000;

template <typename Item>
bool is_among(const std::vector<Item>& wanted, const Item& item) {
  return wanted.empty() || std::ranges::find(wanted, item) != wanted.end();
}

bool is_at(const Allocation& run, const NodeAddress& place) {
  return run.node->cluster->name == place.executor &&
         (place.node.empty() || run.node->name == place.node);
}

std::string by_whom(const Request& request) {
  return fmt::format("{}{}{}{}", request.user.empty() ? "" : " by ", request.user,
                     request.reason.empty() ? "." : ": ", request.reason);
}

}  // namespace

template <typename Visitor>
void JobCommands::for_each_candidate(const JobSelector& selector, const Visitor& visit) {
  if (!selector.ids.empty()) {
    const std::set ids(selector.ids.begin(), selector.ids.end());
    for (const JobId id : ids) {
      if (Job* job = parts_.jobs.find(id)) {
        if (job->array == no_ref || !ids.contains(parts_.ties.arrays().of(*job).id)) visit(*job);
      } else if (const Array* array = parts_.ties.arrays().find(id)) {
        for (const Ref task : array->tasks) {
          if (task != no_ref) visit(parts_.jobs[task]);
        }
      }
    }
    return;
  }
  for (const Queue& queue : parts_.queues.all()) {
    if (!is_among(selector.queues, queue.spec.name)) continue;
    for (const auto& [name, job_set] : parts_.jobs.find_roster(queue.spec.name)->job_sets) {
      if (!selector.job_set || *selector.job_set == name) {
        parts_.jobs.for_each_in_set(job_set, visit);
      }
    }
  }
}

bool JobCommands::is_selected(const Job& job, const JobSelector& selector) {
  const JobSet& job_set = *parts_.jobs.job_set(job);
  return is_among(selector.queues, job_set.queue) &&
         (!selector.job_set || *selector.job_set == job_set.name) &&
         (!selector.owner || parts_.jobs.find_user(*selector.owner) == job.owner) &&
         is_among(selector.states, job.state) &&
         is_among(selector.priority_classes, parts_.jobs.key(job)->priority_class) &&
         (!selector.place ||
          (job.state != JobState::queued && is_at(parts_.runs[job.run], *selector.place))) &&
         is_in_pools(job, selector.pools);
}

bool JobCommands::is_in_pools(const Job& job, const std::vector<std::string>& pools) {
  if (pools.empty()) return true;
  if (job.state != JobState::queued) return is_among(pools, parts_.runs[job.run].pool->name());
  // Once for a gang, whose members come one after another, since a large one is costly to look up.
  const JobId leader = parts_.jobs.leader(job).id;
  if (latest_verdict_.first != leader) latest_verdict_ = {leader, parts_.lines.verdict_of(job)};
  return std::ranges::any_of(latest_verdict_.second->pools, [&](const PoolVerdict& each) {
    return each.fit == Fit::fits && is_among(pools, each.pool->name());
  });
}

std::size_t JobCommands::give(Verb verb, const JobSelector& selector, Request request,
                              std::uint32_t priority) {
  Command command{verb, std::make_shared<const Request>(std::move(request)), priority,
                  !selector.ids.empty()};
  for_each_candidate(selector, [&](Job& job) {
    if (!is_selected(job, selector)) return;
    ++job.pending_commands;
    command.jobs.push_back(job.ticket());
  });
  latest_verdict_ = {};
  const std::size_t covered = command.jobs.size();
  enqueue(std::move(command));
  return covered;
}

std::optional<JobId> JobCommands::find_foreign(JobSelector selector) {
  const std::optional<UserId> owner =
      parts_.jobs.find_user(std::exchange(selector.owner, std::nullopt).value());
  std::optional<JobId> found;
  absl::flat_hash_set<Ref> gangs;
  for_each_candidate(selector, [&](const Job& job) {
    if (found || !is_selected(job, selector)) return;
    if (job.gang != no_ref && !gangs.insert(job.gang).second) return;
    // What is done to one member of a gang is done to all.
    for (const Ref member : parts_.jobs.unit(job)) {
      if (owner != parts_.jobs[member].owner) found = parts_.jobs[member].id;
    }
  });
  latest_verdict_ = {};
  return found;
}

bool JobCommands::throttle(JobId id, std::uint32_t most_tasks) {
  Array* array = parts_.ties.arrays().find(id);
  if (array == nullptr) return false;
  parts_.ties.arrays().set_throttle(*array, most_tasks);
  if (most_tasks == 0 || array->slots_taken <= most_tasks) return true;
  Command command{Verb::line_up_again};
  for (const Ref ref : array->tasks) {
    if (ref == no_ref) continue;
    Job& task = parts_.jobs[ref];
    if (!task.has_slot || task.state != JobState::queued) continue;
    ++task.pending_commands;
    command.jobs.push_back(task.ticket());
  }
  enqueue(std::move(command));
  return true;
}

void JobCommands::enqueue(Command command) {
  commands_.push_back(std::move(command));
  if (commands_.size() == 1) carry_out();
}

// Jobs that are about to be cancelled would hold up those behind them.
void JobCommands::clear_lines() {
  std::size_t left = jobs_out_of_line_per_step;
  for (Command& command : commands_) {
    for (; command.verb == Verb::cancel && command.out_of_line < command.jobs.size();
         ++command.out_of_line) {
      if (left-- == 0) return;
      if (Job* job = parts_.jobs.find(command.jobs[command.out_of_line])) {
        parts_.endings.take_out_of_line(*job);
      }
    }
  }
}

void JobCommands::carry_out() {
  clear_lines();
  for (std::size_t left = jobs_per_step_; !commands_.empty(); commands_.pop_front()) {
    Command& command = commands_.front();
    for (; command.done < command.jobs.size(); ++command.done) {
      if (left == 0) return;
      Job* job = parts_.jobs.find(command.jobs[command.done]);
      // Moving one member of a gang in line means looking at them all.
      left -= std::min(left, 1 + (job == nullptr ? 0 : parts_.jobs.unit(*job).size() / 200));
      if (job == nullptr) continue;
      parts_.work.add();
      --job->pending_commands;
      apply(command, *job);
    }
  }
}

void JobCommands::apply(const Command& command, Job& job) {
  switch (command.verb) {
    case Verb::cancel:
      return parts_.endings.cancel(job, command.request);
    case Verb::preempt:
      return preempt(job, command);
    case Verb::requeue:
      if (job.state == JobState::queued) return;
      return parts_.endings.requeue(parts_.runs[job.run], command.request->reason, Presence::held);
    case Verb::reprioritize:
      return reprioritize(job, command);
    case Verb::promote:
      return move_in_line(job, job.priority, command.priority);
    case Verb::hold:
    case Verb::release:
      return set_held(job, command.verb == Verb::hold);
    case Verb::line_up_again:
      if (job.state != JobState::queued) return;
      leave_line(job);
      // At once, or a later task would get the slot first.
      std::ignore = parts_.ties.lets_into_line(job);
      return parts_.arrivals.add(job);
  }
}

void JobCommands::set_held(Job& job, bool is_held) {
  if (job.state != JobState::queued) return;
  if (is_held) leave_line(job);
  for (const Ref ref : parts_.jobs.unit(job)) {
    Job& member = parts_.jobs[ref];
    if (member.held == is_held) continue;
    JobExtras extras = parts_.jobs.extras(member);
    extras.held = is_held;
    parts_.jobs.set_extras(member, extras);
    parts_.journal.update(member);
  }
  if (!is_held) parts_.arrivals.add(job);
}

void JobCommands::leave_line(Job& job) {
  parts_.plan.withdraw_claim(job);
  parts_.endings.take_out_of_line(job);
  parts_.ties.arrays().give_up_slot(job);
}

void JobCommands::preempt(Job& job, const Command& command) {
  parts_.journal.event(EventKind::preempting, job, parts_.capacity.now()).request = command.request;
  if (job.state == JobState::queued || !parts_.runs[job.run].job_class->rules.preemptible) return;
  const std::string message = "Preempted on request" + by_whom(*command.request);
  parts_.endings.preempt(
      job, {.failure = jobdb::make_failure(Cause::evicted, message), .request = command.request});
}

void JobCommands::reprioritize(Job& job, const Command& command) {
  const auto announce = [&](EventKind kind) {
    JobEvent& event = parts_.journal.event(kind, job, parts_.capacity.now());
    event.request = command.request;
    event.new_priority = command.priority;
  };
  if (command.names_jobs) announce(EventKind::reprioritizing);
  const bool changes = job.priority != command.priority;
  if (changes || parts_.jobs.extras(job).promotion != 0) move_in_line(job, command.priority, 0);
  if (changes) announce(EventKind::reprioritized);
}

void JobCommands::move_in_line(Job& job, std::uint32_t priority, std::uint32_t promotion) {
  parts_.lines.reprioritize(job, priority, promotion);
  parts_.journal.update(job);
  // It has a new place among the tasks that wait for a slot too.
  if (job.array != no_ref && !job.has_slot) parts_.arrivals.add(job);
}

std::size_t JobCommands::drain(const NodeAddress& place, const Request& request) {
  const Cluster* cluster = parts_.capacity.fleet().find_cluster(place.executor);
  if (cluster == nullptr) return 0;
  const auto node = cluster->nodes.find(place.node);
  if (!place.node.empty() && node == cluster->nodes.end()) return 0;
  std::vector<JobId> jobs;
  for (const Ref ref : place.node.empty() ? Runs::in_cluster(*cluster) : node->second.runs) {
    const Allocation& run = parts_.runs[ref];
    if (run.job != no_ref) jobs.push_back(parts_.jobs[run.job].id);
  }
  const std::string reason = fmt::format(
      "{} was drained{}", place.node.empty() ? "Cluster " + place.executor : "Node " + place.node,
      by_whom(request));
  std::size_t requeued = 0;
  for (const JobId id : jobs) {
    Job* job = parts_.jobs.find(id);
    if (job == nullptr) continue;
    parts_.plan.withdraw_claim(*job);
    if (job->run == no_ref) continue;
    requeued += parts_.jobs.unit(*job).size();
    parts_.endings.requeue(parts_.runs[job->run], reason, Presence::held);
  }
  return requeued;
}

}  // namespace berth::scheduler
