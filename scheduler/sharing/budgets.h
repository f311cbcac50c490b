#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/answers.h"
#include "scheduler/state/runs/consumption.h"

namespace berth::scheduler {

// Hours that queues may use in a day, a week or a month. A spent budget starts no job that asks for
// its resource, in its queue or below, and ends none.
class Budgets {
 public:
  Budgets(const Capacity& capacity, const Queues& queues, const Consumption& consumption,
          ChangeTracker& changes)
      : capacity_(capacity), queues_(queues), consumption_(consumption), changes_(changes) {}

  // Of those that hold the job back, the last to renew.
  [[nodiscard]] std::optional<BudgetStanding> find_spent(const Queue& queue,
                                                         const Totals& job) const;
  // Its own, and then those of the queues above it.
  [[nodiscard]] std::vector<BudgetStanding> report(const Queue& queue) const;
  [[nodiscard]] std::string word(const BudgetStanding& spent, const Queue& queue) const;

  // Tells the pools if a budget has run out or been renewed.
  void follow_time();
  [[nodiscard]] std::optional<Time> next_change() const;

 private:
  [[nodiscard]] BudgetStanding standing_of(const Queue& queue, const Budget& budget) const;

  const Capacity& capacity_;
  const Queues& queues_;
  const Consumption& consumption_;
  ChangeTracker& changes_;
  // As of `follow_time`, for each budget in the order of the queues.
  std::vector<bool> were_spent_;
};

}  // namespace berth::scheduler
