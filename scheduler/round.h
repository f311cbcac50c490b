#pragma once

#include <functional>
#include <optional>

#include "scheduler/decision/pool_pass.h"
#include "scheduler/lifecycle/intake.h"
#include "scheduler/lifecycle/job_commands.h"
#include "scheduler/lifecycle/overruns.h"
#include "scheduler/lifecycle/reconciliation.h"
#include "scheduler/plan/trial.h"

namespace berth::scheduler {

// The steps by which the engine acts on what it has been told. Each has a budget, and what is left
// over goes to the next round.
class Rounds {
 public:
  // The steps that only a real round takes.
  struct Lifecycle {
    Maintenance& maintenance;
    Reconciliation& reconciliation;
    Aftermath& aftermath;
    Overruns& overruns;
    Budgets& budgets;
    Runs& runs;
    Arrivals& arrivals;
    Ties& ties;
    Intake& intake;
    JobCommands& commands;
    Endings& endings;
    Leases& leases;
    NodeHealth& health;
  };

  Rounds(const PoolPass::Parts& deciding, const Lifecycle& lifecycle)
      : deciding_(deciding), lifecycle_(lifecycle) {}

  void limit_changes(std::size_t jobs);
  void run();
  // The deciding steps alone, on the plan's trial.
  RoundProgress rehearse(Plan::Trial& trial, SearchBudget& budget, const Plan::Effects& witness);
  // Whether those have work left, without any news.
  [[nodiscard]] bool has_decisions_due() const;
  [[nodiscard]] std::optional<Time> next_wakeup() const;

  // Takes a step to bring lanes and reservations up to date with the fleet.
  void follow_fleet();

 private:
  void act_on_time();
  void act_on_ties();
  // Passes over the pools until nothing more changes or the budget is spent.
  RoundProgress decide(SearchBudget& budget, const std::function<void()>& before_each_sweep);
  // Returns whether any pool was due.
  bool sweep(RoundProgress& progress, SearchBudget& budget);
  [[nodiscard]] const Capacity& capacity() const { return deciding_.rules.capacity; }

  const PoolPass::Parts deciding_;
  const Lifecycle lifecycle_;
  SearchBudget budget_;
  std::uint64_t most_placements_ = RoundProgress::usual_placements;
  Time retry_at_ = Time::max();
};

}  // namespace berth::scheduler
