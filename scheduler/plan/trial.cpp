#include "scheduler/plan/trial.h"

#include <algorithm>
#include <ranges>

namespace berth::scheduler {

Plan::Trial::Trial(Plan& plan)
    : plan_(plan),
      parts_(plan.parts_),
      changes_(parts_.changes.begin_trial()),
      reservations_(parts_.reservations.snapshot()),
      claimants_(plan.claimants_),
      withdrawn_(plan.withdrawn_) {
  BERTH_CHECK(plan.undo_ == nullptr && plan.evictions_.empty());
  plan.undo_ = &undo_;
}

Plan::Trial::~Trial() {
  plan_.undo_ = nullptr;
  for (const std::function<void()>& undo : undo_ | std::views::reverse) undo();
  plan_.evictions_.clear();
  plan_.claimants_ = std::move(claimants_);
  plan_.withdrawn_ = std::move(withdrawn_);
  parts_.reservations.restore(std::move(reservations_));
  parts_.lines.tidy();
  parts_.changes.end_trial(std::move(changes_));
}

JobId Plan::Trial::made_up_id(std::uint64_t number) const {
  if (parts_.capacity.config().job_order == JobOrder::oldest_first) return {UINT64_MAX, number};
  // It goes before dearer jobs that are not much older, so its time counts.
  const auto millis = static_cast<std::uint64_t>(parts_.capacity.now().time_since_epoch().count());
  return {millis << 16U | made_up_bits, number};
}

Job& Plan::Trial::suppose_submitted(const NewJob& job) {
  parts_.work.add(10);
  Job& added = parts_.jobs.add(job, {});
  plan_.on_discard([this, &added] { parts_.jobs.undo_add(added); });
  return added;
}

void Plan::Trial::line_up(Job& leader) {
  if (parts_.lines.insist(leader, Lines::Grouping::stays)) {
    plan_.on_discard([this, &leader] { parts_.jobs.wait_of(leader).is_on = false; });
  }
  JobShape& shape = parts_.lines.shape_of(leader, Lines::Grouping::stays);
  plan_.join(leader, shape);
  parts_.lines.begin_epoch(shape);
}

void Plan::Trial::suppose_taken(Allocation allocation) {
  allocation.phase = Phase::live;
  allocation.acknowledged = true;
  const Allocation& added = plan_.add(std::move(allocation));
  parts_.capacity.count_leased(*added.node->cluster, added.charge, 1);
  plan_.on_discard(
      [this, &added] { parts_.capacity.count_leased(*added.node->cluster, added.charge, -1); });
}

void Plan::Trial::suppose_length(Ref allocation, std::uint32_t seconds) {
  Allocation& run = parts_.runs[allocation];
  plan_.remember(run);
  parts_.runs.edit(run, [&](Allocation& edited) { edited.expect(seconds); });
}

void Plan::Trial::suppose_preempted(Job& leader, bool is_free) {
  if ((is_free || parts_.jobs.asks_for_requeue(leader)) && parts_.jobs.is_whole(leader)) {
    plan_.withdrawn_.push_back(leader.ticket());
  }
  for (const Ref ref : parts_.jobs.unit(leader)) {
    Job& job = parts_.jobs[ref];
    Allocation& run = parts_.runs[job.run];
    plan_.remember(run);
    parts_.runs.begin_stopping(run);
    run.job = no_ref;
    stopping_.push_back(run.self);
    plan_.set(job.run, no_ref);
  }
}

void Plan::Trial::suppose_stopped() {
  for (const Ref ref : std::exchange(stopping_, {})) plan_.release(parts_.runs[ref]);
}

void Plan::Trial::suppose_leased(const Job& leader) {
  for (const Ref ref : parts_.jobs.unit(leader)) {
    Allocation& claim = parts_.runs[parts_.jobs[ref].run];
    plan_.remember(claim);
    parts_.runs.open(claim);
    parts_.runs.acknowledge(claim);
    plan_.on_discard(
        [this, &claim] { parts_.capacity.count_leased(*claim.node->cluster, claim.charge, -1); });
  }
}

void Plan::Trial::commit(const Effects& witness) {
  const auto preempt = [&](const Eviction& eviction) {
    witness.preempt(eviction);
    suppose_preempted(*eviction.victim, eviction.is_free);
  };
  const auto lease = [&](Job& leader) {
    witness.lease(leader);
    suppose_leased(leader);
  };
  plan_.commit({preempt, lease});
  suppose_stopped();
}

}  // namespace berth::scheduler
