#include "scheduler/intake.h"

#include <algorithm>

#include "scheduler/endings.h"
#include "scheduler/refusals.h"

namespace berth::scheduler {
namespace {

// In the assigner's units of work; a job whose verdict is known costs one.
constexpr std::uint64_t work_per_round = 50'000;
constexpr std::uint64_t work_per_turn = 2000;

void reject_all(World& world, const Job& member, std::string_view reason) {
  const FailurePtr failure = jobdb::make_failure(Cause::rejected, reason);
  for (Job* job : world.members_of(member)) fail_job(world, *job, JobState::rejected, failure);
}

void await_members(World& world, const Job& job, const jobdb::Gang& gang) {
  const Time patience = patience_of(world, gang);
  if (patience > world.now()) {
    world.parked.emplace(patience, job.id);
    return;
  }
  reject_all(
      world, job,
      fmt::format("Gang {} had only {} of {} members after {}. Submit all its members again.",
                  gang.spec->id, gang.members.size(), gang.spec->cardinality,
                  format_duration(world.site.config.incomplete_gang_timeout)));
}

// Returns false if the job was rejected.
bool give_first_verdict(World& world, Job& leader, const Verdict& verdict) {
  Queue& queue = world.queue_of(leader);
  if (world.site.config.reject_unschedulable_jobs && world.assigner.is_hopeless(verdict, &queue)) {
    reject_all(world, leader, word_refusals(world.assigner.describe(verdict, &queue)));
    return false;
  }
  for (const Ref ref : world.jobs.unit(leader)) {
    Job& member = world.jobs[ref];
    member.awaiting_verdict = false;
    if (member.stored_as_awaiting) world.journal.update(member);
  }
  return true;
}

void take(World& world, Job& job) {
  Job& leader = world.jobs.leader(job);
  if (job.state != JobState::queued || leader.lane != no_ref || leader.run != no_ref) return;
  if (const jobdb::Gang* gang = world.jobs.gang(job); gang != nullptr && !gang->sealed) {
    return await_members(world, job, *gang);
  }
  if (leader.not_before > world.now()) {
    world.parked.emplace(leader.not_before, leader.id);
    return;
  }
  Shape& shape = world.lines.shape_of(leader);
  if (leader.awaiting_verdict && !give_first_verdict(world, leader, *shape.verdict)) return;
  world.lines.join(leader, shape);
}

void restore_run(World& world, Job& job, const Run& run) {
  Site& site = world.site;
  // The run was placed, so its resources are real even if no node reports them at the moment.
  for (const auto& [name, amount] : run.key->request) site.fleet.slots().add(name);
  const NodeAddress& address = run.placement->address;
  const Amounts charge = site.charge_of(*run.key);
  job.run =
      world.holdings
          .add({.job = job.self,
                .phase = Phase::live,
                .acknowledged = run.state != RunState::leased,
                .node = &site.fleet.node(*site.executor(address.executor).cluster, address.node),
                .pool = &site.pool(run.placement->pool),
                .queue = &world.queue_of(job),
                .job_class = &site.job_class(run.key->priority_class),
                .charge = charge,
                .need = site.need_of(charge),
                .ends = end_of(run.leased_at, job.deadline_seconds),
                .run = run,
                .job_set = world.jobs.job_set(job)})
          .self;
}

}  // namespace

Job* admit_job(World& world, const NewJob& job) {
  if (world.jobs.find(job.id) != nullptr) return nullptr;
  const std::string& queue = job.job_set->queue;
  Status fits;
  if (world.find_queue(queue) == nullptr) {
    fits = invalid("queue {} was deleted while the job was being submitted", queue);
  } else if (job.traits.gang) {
    fits = world.jobs.check_gangs(queue, {&job.traits, 1});
  }
  if (!fits) {
    world.journal.reject(job, jobdb::make_failure(Cause::rejected, fits.error().message),
                         world.now());
    return nullptr;
  }
  Job& added = world.jobs.add(job, {.awaiting_verdict = true});
  world.line_up(added);
  return &added;
}

void restore_job(World& world, const NewJob& job, const JobProgress& progress, const Run* run) {
  Job& restored = world.jobs.add(job, progress);
  restored.stored_as_awaiting = progress.awaiting_verdict;
  Queue& queue = world.queue_of(restored);
  if (queue.spec.name.empty()) queue.spec.name = job.job_set->queue;
  if (progress.state == JobState::queued) return world.line_up(restored);
  BERTH_CHECK(run != nullptr);
  restore_run(world, restored, *run);
}

void take_arrivals(World& world, IntakeBudget& budget) {
  // Every queue has at least one turn, whatever the others have spent.
  do {
    for (const std::uint32_t id : std::exchange(world.queues_with_arrivals, {})) {
      std::deque<jobdb::Ticket>& arrivals = world.site.queue(id).arrivals;
      const std::uint64_t before = world.assigner.work();
      std::uint64_t work = 0;
      for (std::uint64_t jobs = 1; !arrivals.empty() && work < work_per_turn; ++jobs) {
        if (Job* job = world.jobs.find(arrivals.front())) take(world, *job);
        arrivals.pop_front();
        work = jobs + world.assigner.work() - before;
      }
      budget.work += work;
      if (!arrivals.empty()) world.queues_with_arrivals.insert(id);
    }
  } while (!world.queues_with_arrivals.empty() && budget.work < work_per_round);
}

void wake_parked(World& world) {
  while (!world.parked.empty() && world.parked.begin()->first <= world.now()) {
    if (const Job* job = world.jobs.find(world.parked.begin()->second)) world.line_up(*job);
    world.parked.erase(world.parked.begin());
  }
}

Time patience_of(const World& world, const jobdb::Gang& gang) {
  const Duration timeout = world.site.config.incomplete_gang_timeout;
  // An outage of ours is no fault of the client that is still sending members.
  return timeout == Duration(0) ? Time::max() : std::max(gang.since, world.site.started) + timeout;
}

}  // namespace berth::scheduler
