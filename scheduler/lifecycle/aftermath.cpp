#include "scheduler/lifecycle/aftermath.h"

namespace berth::scheduler {
namespace {

// Twice the longest grace period that is allowed by default.
constexpr Duration stop_patience = std::chrono::minutes(10);

}  // namespace

void Aftermath::await_stop(RunId run) { stops_.emplace(capacity_.now() + stop_patience, run); }

void Aftermath::penalize(const Allocation& run) {
  const Time until = run.run.started_at + run.pool->config.short_job_penalty_cutoff;
  if (run.run.started_at == Time{} || until <= capacity_.now()) return;
  usage_.count_penalty(run.payer(), run.charge, 1);
  penalties_.emplace(until, Penalty{run.payer(), run.charge});
}

void Aftermath::expire() {
  const Time now = capacity_.now();
  while (!stops_.empty()) {
    Allocation* overdue = runs_.find(stops_.begin()->second);
    if (overdue != nullptr && stops_.begin()->first > now) break;
    stops_.erase(stops_.begin());
    if (overdue == nullptr) continue;
    runs_.edit(*overdue, [&](Allocation& edited) { edited.ends = expected_end(now, 0); });
    if (overdue->host != nullptr) changes_.wake(*overdue->host);
  }
  for (; !penalties_.empty() && penalties_.begin()->first <= now;
       penalties_.erase(penalties_.begin())) {
    const Penalty& penalty = penalties_.begin()->second;
    usage_.count_penalty(penalty.payer, penalty.charge, -1);
  }
}

std::optional<Time> Aftermath::next_wakeup() const {
  const Time next = std::min(stops_.empty() ? Time::max() : stops_.begin()->first,
                             penalties_.empty() ? Time::max() : penalties_.begin()->first);
  return next == Time::max() ? std::nullopt : std::optional(next);
}

}  // namespace berth::scheduler
