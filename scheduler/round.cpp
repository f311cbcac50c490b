#include "scheduler/round.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// A placement can move the entitlements, so pools are passed again until they are at rest.
constexpr int most_sweeps = 12;
constexpr Work intake_per_round = 400'000;

}  // namespace

void Rounds::limit_changes(std::size_t jobs) {
  most_placements_ = std::clamp<std::uint64_t>(jobs, 1, RoundProgress::usual_placements);
  lifecycle_.commands.limit_step(most_placements_);
}

void Rounds::run() {
  act_on_time();
  lifecycle_.commands.carry_out();
  act_on_ties();
  follow_fleet();
  deciding_.lines.revise();
  Work intake = intake_per_round;
  const RoundProgress progress = decide(budget_, [&] {
    const nodedb::Fleet::Revision before = capacity().fleet().revision();
    lifecycle_.intake.take_arrivals(intake);
    // A job's labels may have had the nodes grouped anew.
    if (capacity().fleet().revision() != before) follow_fleet();
  });
  deciding_.plan.commit({[&](const Eviction& eviction) { lifecycle_.endings.preempt(eviction); },
                         [&](const Job& leader) { lifecycle_.leases.open(leader); }});
  deciding_.lines.tidy();
  retry_at_ = std::min(retry_at_, progress.retry_at);
}

RoundProgress Rounds::rehearse(Plan::Trial& trial, SearchBudget& budget,
                               const Plan::Effects& witness) {
  RoundProgress progress = decide(budget, [] {});
  trial.commit(witness);
  return progress;
}

void Rounds::act_on_time() {
  const Time now = capacity().now();
  lifecycle_.reconciliation.lose_abandoned_runs();
  lifecycle_.maintenance.advance(now);
  lifecycle_.aftermath.expire();
  lifecycle_.overruns.extend();
  lifecycle_.health.act();
  lifecycle_.budgets.follow_time();
  lifecycle_.arrivals.wake_parked(now);
  if (retry_at_ <= now) {
    retry_at_ = Time::max();
    deciding_.changes.wake_all();
  }
}

void Rounds::act_on_ties() {
  if (!lifecycle_.ties.has_work()) return;
  lifecycle_.ties.act(lifecycle_.commands.jobs_per_step(), [&](Job& job, const auto& request) {
    lifecycle_.endings.cancel(job, request);
  });
}

void Rounds::follow_fleet() {
  lifecycle_.runs.follow_fleet();
  deciding_.reserver.follow_fleet();
  deciding_.lines.catch_up();
}

RoundProgress Rounds::decide(SearchBudget& budget, const std::function<void()>& before_each_sweep) {
  RoundProgress progress{.most_placements = most_placements_};
  budget.begin_round();
  for (int sweeps = 0; sweeps < most_sweeps && !progress.is_spent(); ++sweeps) {
    before_each_sweep();
    deciding_.plan.requeue_withdrawn();
    if (!sweep(progress, budget)) break;
  }
  for (const Pool* pool : progress.unfinished) deciding_.changes.wake(*pool);
  return progress;
}

// Jobs go home in every pool before any goes away.
bool Rounds::sweep(RoundProgress& progress, SearchBudget& budget) {
  if (!has_decisions_due()) return false;
  // A pass asks whether a job could use the reserved room of its other pools.
  for (const auto& [id, reservation] : deciding_.reservations.all()) {
    if (reservation.rules().preemptible) deciding_.shares.divide(*reservation.pool);
  }
  std::vector<const Pool*> passed;
  for (const Pool* pool : capacity().known_pools()) {
    if (!deciding_.changes.take_due(*pool)) continue;
    PoolPass(deciding_, *pool, progress, budget).serve_home();
    passed.push_back(pool);
  }
  for (const Pool* pool : passed) {
    if (deciding_.lines.guests_of(*pool).empty()) continue;
    PoolPass(deciding_, *pool, progress, budget).serve_guests();
  }
  return true;
}

bool Rounds::has_decisions_due() const {
  const auto is_due = [&](const Pool* pool) { return deciding_.changes.of(*pool).is_due; };
  return deciding_.plan.has_withdrawn() || std::ranges::any_of(capacity().known_pools(), is_due);
}

std::optional<Time> Rounds::next_wakeup() const {
  if (lifecycle_.commands.are_unfinished() || lifecycle_.ties.has_work() ||
      deciding_.lines.is_behind() || has_decisions_due()) {
    return Time{};
  }
  Time next = retry_at_;
  for (const std::optional<Time> time :
       {lifecycle_.arrivals.next_wakeup(), lifecycle_.aftermath.next_wakeup(),
        lifecycle_.overruns.next_wakeup(), lifecycle_.budgets.next_change(),
        lifecycle_.maintenance.next_change(), lifecycle_.reconciliation.next_wakeup(),
        lifecycle_.health.next_wakeup(), capacity().next_change_of_availability()}) {
    next = std::min(next, time.value_or(Time::max()));
  }
  return next == Time::max() ? std::nullopt : std::optional(next);
}

}  // namespace berth::scheduler
