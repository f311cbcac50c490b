// Gauges of the queue tree: parents, limits, guarantees and budgets.

#include "server/metrics/snapshot.h"

namespace berth::server {
namespace {

void report_budget(const BudgetStanding& standing, Samples& samples) {
  const Budget& budget = standing.budget;
  const MetricLabels labels{{"queue", standing.queue},
                            {"resourceType", budget.resource},
                            {"per", std::string(to_text(budget.per))}};
  samples.gauge("berth_queue_budget_hours", "The hours that the queue may use in a period.", labels,
                budget.hours);
  samples.gauge("berth_queue_budget_spent_hours", "The hours that it has used in this one.", labels,
                standing.spent_hours);
  samples.gauge("berth_queue_budget_renewal_timestamp_seconds", "When the next period begins.",
                labels,
                std::chrono::duration<double>(standing.renews_at.time_since_epoch()).count());
}

void report_parent_share(const QueueStanding& queue, const QueueShare& share, Samples& samples) {
  const MetricLabels labels{{"pool", share.pool}, {"queue", queue.name}};
  samples.gauge("berth_parent_share", "The dominant share that the queues below a parent hold.",
                labels, share.actual_share);
  samples.gauge("berth_parent_entitlement", "The share that they are entitled to together.", labels,
                share.entitlement);
}

}  // namespace

void report_team(const QueueStanding& queue, Samples& samples) {
  if (!queue.parent.empty()) {
    samples.gauge("berth_queue_parent", "One for each queue that has a parent.",
                  {{"queue", queue.name}, {"parent", queue.parent}}, 1);
  }
  const auto report = [&](std::string_view name, std::string_view help, const AmountCap& of,
                          Wide amount) {
    samples.gauge(name, help,
                  {{"queue", queue.name}, {"pool", of.pool}, {"resourceType", of.resource}},
                  to_whole_units(of.resource, amount));
  };
  for (const auto& [limit, held] : queue.limits) {
    report("berth_queue_limit", "The most that the queue may hold.", limit, limit.amount);
    report("berth_queue_limit_held", "What it holds of that.", limit, held);
  }
  for (const auto& [stated, in_force, held] : queue.guarantees) {
    report("berth_queue_guarantee", "What the queue's definition guarantees.", stated,
           stated.amount);
    report("berth_queue_guarantee_in_force", "That, shrunk to what there is.", stated, in_force);
    report("berth_queue_guarantee_held", "What it holds, borrowed room included.", stated, held);
  }
  for (const BudgetStanding& budget : queue.budgets) {
    if (budget.queue == queue.name) report_budget(budget, samples);
  }
  for (const QueueShare& share : queue.pools) {
    if (!queue.is_leaf) report_parent_share(queue, share, samples);
    if (share.past_share == 0) continue;
    samples.gauge("berth_queue_past_share", "The share that the queue has held lately.",
                  {{"pool", share.pool}, {"queue", queue.name}}, share.past_share);
  }
}

}  // namespace berth::server
