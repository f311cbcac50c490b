#include "scheduler/sharing/budgets.h"

#include "scheduler/sharing/caps.h"

namespace berth::scheduler {
namespace {

double in_hours(const Budget& budget, double amount_seconds) {
  return amount_seconds / units_per_counted(budget.resource) / 3600;
}

}  // namespace

BudgetStanding Budgets::standing_of(const Queue& queue, const Budget& budget) const {
  const std::optional<Slot> slot = capacity_.fleet().slots().find(budget.resource);
  return {queue.spec.name, budget,
          slot ? in_hours(budget, consumption_.spent(queue, *slot, budget.per)) : 0,
          end_of(budget.per, capacity_.now())};
}

std::optional<BudgetStanding> Budgets::find_spent(const Queue& queue, const Totals& job) const {
  std::optional<BudgetStanding> last;
  if (!queue.inherited.has_budgets) return last;
  for (BudgetStanding& each : report(queue)) {
    const std::optional<Slot> slot = capacity_.fleet().slots().find(each.budget.resource);
    if (slot && job[*slot] > 0 && each.is_spent() && (!last || each.renews_at > last->renews_at)) {
      last = std::move(each);
    }
  }
  return last;
}

std::vector<BudgetStanding> Budgets::report(const Queue& queue) const {
  std::vector<BudgetStanding> standings;
  for (const Queue* level : queue.lineage) {
    for (const Budget& budget : level->spec.budgets)
      standings.push_back(standing_of(*level, budget));
  }
  return standings;
}

std::string Budgets::word(const BudgetStanding& spent, const Queue& queue) const {
  const Budget& budget = spent.budget;
  const std::string whose = word_queue(*queues_.find(spent.queue), queue);
  return fmt::format("{} has spent its budget of {} {} a {}, which renews at {}", whose,
                     budget.hours, name_hours(budget.resource), to_text(budget.per),
                     format_time(spent.renews_at));
}

void Budgets::follow_time() {
  std::vector<bool> are_spent;
  for (const auto& [id, queue] : queues_.with_budgets()) {
    for (const Budget& budget : queue->spec.budgets) {
      are_spent.push_back(standing_of(*queue, budget).is_spent());
    }
  }
  if (std::exchange(were_spent_, are_spent) != are_spent) changes_.begin_epoch_everywhere();
}

std::optional<Time> Budgets::next_change() const {
  using Hours = std::chrono::duration<double, std::chrono::hours::period>;
  const Time now = capacity_.now();
  Time next = Time::max();
  for (const auto& [id, queue] : queues_.with_budgets()) {
    for (const Budget& budget : queue->spec.budgets) {
      const BudgetStanding standing = standing_of(*queue, budget);
      const std::optional<Slot> slot = capacity_.fleet().slots().find(budget.resource);
      const double pace = slot ? in_hours(budget, 3600 * consumption_.rate(*queue, *slot)) : 0;
      if (!standing.is_spent() && pace <= 0) continue;
      next = std::min(next, standing.renews_at);
      if (standing.is_spent()) continue;
      const Hours left((budget.hours - standing.spent_hours) / pace);
      if (left < next - now) next = now + std::chrono::floor<Duration>(left) + Duration(1);
    }
  }
  return next == Time::max() ? std::nullopt : std::optional(next);
}

}  // namespace berth::scheduler
