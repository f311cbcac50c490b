#include "scheduler/lifecycle/intake.h"

#include <algorithm>

#include "scheduler/assignment/refusals.h"

namespace berth::scheduler {
namespace {

constexpr Work work_per_turn = 10'000;
constexpr Work work_per_job = 5;

}  // namespace

void Intake::admit(const NewJob& job) {
  if (parts_.jobs.find(job.id) != nullptr) return;
  const std::string& queue = job.job_set->queue;
  Status fits;
  if (const Queue* found = parts_.queues.find(queue); found == nullptr) {
    fits = invalid("queue {} was deleted while the job was being submitted", queue);
  } else if (!found->is_leaf()) {
    fits = invalid("queue {} has children, so it takes no jobs; use one of those", queue);
  } else if (job.traits.gang) {
    fits = parts_.jobs.check_gangs(queue, {&job.traits, 1});
  }
  if (!fits) {
    parts_.ties.reject(job);
    return parts_.journal.reject(job, jobdb::make_failure(Cause::rejected, fits.error().message),
                                 parts_.capacity.now());
  }
  Job& added = parts_.jobs.add(job, {.awaiting_verdict = true});
  parts_.ties.add(added, job.conditions);
  parts_.arrivals.add(added);
  admitted_.push_back(added.ticket());
}

void Intake::restore(const NewJob& job, const JobProgress& progress, const Run* run) {
  Job& restored = parts_.jobs.add(job, progress);
  parts_.queues.adopt(restored);
  parts_.ties.add(restored, job.conditions);
  restored.stored_as_awaiting = progress.awaiting_verdict;
  if (progress.state == JobState::queued) return parts_.arrivals.add(restored);
  BERTH_CHECK(run != nullptr);
  restore_run(restored, *run);
}

void Intake::restore_run(Job& job, const Run& run) {
  Capacity& capacity = parts_.capacity;
  // The run was placed, so its resources are real even if no node reports them at the moment.
  for (const auto& [name, amount] : run.key->request) capacity.fleet().slots().add(name);
  const NodeAddress& address = run.placement->address;
  const Amounts charge = capacity.charge_of(*run.key);
  const Need need = capacity.need_of(*run.key, charge);
  Node& node = capacity.fleet().node(*capacity.executor(address.executor).cluster, address.node);
  SharedGpu gpu;
  if (need.shares_gpu() && !run.placement->gpus.empty()) {
    gpu = {run.placement->gpus.front() + 1U, node.separates_tenants() ? need.tenant : 0};
  }
  const std::uint32_t seconds =
      outlasting(parts_.history.expected_seconds(job, job.deadline_seconds),
                 capacity.now() - run.leased_at, job.deadline_seconds);
  Allocation& restored =
      parts_.runs.add({.job = job.self,
                       .phase = Phase::live,
                       .acknowledged = run.state != RunState::leased,
                       .expected_seconds = seconds,
                       .node = &node,
                       .pool = &capacity.pool(run.placement->pool),
                       .queue = &parts_.queues.of(job),
                       .user = parts_.jobs.leader(job).owner,
                       .job_class = &parts_.classes.find(run.key->priority_class),
                       .charge = charge,
                       .need = need,
                       .gpu = gpu,
                       .ends = expected_end(run.leased_at, seconds),
                       .run = run,
                       .job_set = parts_.jobs.job_set(job)});
  job.run = restored.self;
  parts_.consumption.start(restored);
  parts_.scorer.recall(*restored.pool, need);
}

void Intake::recall(const PastUse& use) {
  const Payer payer{&parts_.capacity.pool(use.pool), &parts_.queues.find_or_adopt(use.queue),
                    parts_.jobs.user(use.user)};
  parts_.consumption.recall(payer, parts_.capacity.fleet().slots().add(use.resource),
                            use.amount_seconds, use.from, use.until);
}

void Intake::take_arrivals(Work& allowance) {
  while (allowance > 0 && parts_.arrivals.are_waiting()) {
    const Work start = parts_.work.total();
    parts_.arrivals.take_turn([&](Job* job) {
      parts_.work.add(work_per_job);
      if (job != nullptr) take(*job);
      return parts_.work.since(start) < work_per_turn;
    });
    allowance -= std::min(allowance, parts_.work.since(start));
  }
}

void Intake::record_unjudged() {
  for (const jobdb::Ticket ticket : std::exchange(admitted_, {})) {
    Job* job = parts_.jobs.find(ticket);
    if (job != nullptr && job->awaiting_verdict && !job->stored_as_awaiting) {
      parts_.journal.update(*job);
    }
  }
}

void Intake::take(Job& job) {
  Job& leader = parts_.jobs.leader(job);
  end_topology_wait_if_due(leader);
  if (job.state != JobState::queued || leader.lane != no_ref || leader.run != no_ref) return;
  if (const jobdb::Gang* gang = parts_.jobs.gang(job); gang != nullptr && !gang->sealed) {
    return await_members(job, *gang);
  }
  if (leader.not_before > parts_.capacity.now()) {
    return parts_.arrivals.park(leader, leader.not_before);
  }
  // One that could never run is rejected at once, whatever else it waits for.
  const auto shape = [&]() -> JobShape& {
    return parts_.lines.shape_of(leader, Lines::Grouping::may_change);
  };
  JobShape* judged = leader.awaiting_verdict ? &shape() : nullptr;
  if (judged != nullptr && !give_first_verdict(leader, *judged)) return;
  const bool was_kept_out = leader.was_kept_out;
  leader.was_kept_out = !parts_.ties.lets_into_line(leader);
  if (leader.was_kept_out) return;
  const bool waits = begin_topology_wait(leader, was_kept_out);
  JobShape& own = judged != nullptr && !waits ? *judged : shape();
  parts_.lines.join(leader, own);
  for (const PoolVerdict& each : own.verdict->pools) {
    if (const PoolOption* home = each.home()) parts_.scorer.learn(*home, each.groups);
  }
  if (was_kept_out) parts_.lines.begin_epoch(own);
}

// The wait counts from submission where it can, so that a restart does not begin it anew.
bool Intake::begin_topology_wait(Job& leader, bool was_kept_out) {
  const jobdb::Gang* gang = parts_.jobs.gang(leader);
  const std::chrono::seconds length(
      gang == nullptr ? 0 : parts_.jobs.key(leader)->topology.wait_seconds);
  if (length.count() == 0) return false;
  const Time now = parts_.capacity.now();
  jobdb::TopologyWait& wait = parts_.jobs.wait_of(leader);
  if (wait.until == Time{})
    wait.until = (was_kept_out || wait.has_run ? now : gang->since) + length;
  if (wait.until <= now || !parts_.lines.insist(leader, Lines::Grouping::may_change)) return false;
  parts_.arrivals.park(leader, wait.until);
  return true;
}

void Intake::end_topology_wait_if_due(Job& leader) {
  const jobdb::Gang* gang = parts_.jobs.gang(leader);
  if (gang == nullptr || !gang->wait.is_on || gang->wait.until > parts_.capacity.now()) return;
  parts_.lines.leave(leader);
  parts_.jobs.wait_of(leader).is_on = false;
}

void Intake::await_members(const Job& job, const jobdb::Gang& gang) {
  const Time patience = patience_of(parts_.capacity, gang);
  if (patience > parts_.capacity.now()) return parts_.arrivals.park(job, patience);
  parts_.endings.reject(
      job, fmt::format("Gang {} had only {} of {} members after {}. Submit all its members again.",
                       gang.spec->id, gang.members.size(), gang.spec->cardinality,
                       format_duration(parts_.capacity.config().incomplete_gang_timeout)));
}

bool Intake::give_first_verdict(Job& leader, const JobShape& shape) {
  const Queue& queue = parts_.queues.of(leader);
  if (parts_.assigner.rejects(*shape.verdict, queue)) {
    parts_.endings.reject(leader, word_refusals(parts_.assigner.describe(shape.verdict, &queue)));
    return false;
  }
  for (const Ref ref : parts_.jobs.unit(leader)) {
    Job& member = parts_.jobs[ref];
    member.awaiting_verdict = false;
    if (member.stored_as_awaiting) parts_.journal.update(member);
  }
  parts_.lines.begin_epoch(shape);
  return true;
}

Time patience_of(const Capacity& capacity, const jobdb::Gang& gang) {
  const Duration timeout = capacity.config().incomplete_gang_timeout;
  // An outage of ours is no fault of the client that is still sending members.
  return timeout == Duration(0) ? Time::max() : std::max(gang.since, capacity.loaded()) + timeout;
}

}  // namespace berth::scheduler
