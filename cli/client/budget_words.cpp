#include "cli/client/budget_words.h"

#include <algorithm>
#include <cmath>

#include "cli/framework/output.h"
#include "spec/documents/names.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

// As the chart's alert has it.
constexpr double part_spent_for_warning = 0.8;

// The server gives a job CPU and memory if it asks for none.
bool asks_for(const api::JobSubmitRequestItem& job, const std::string& name) {
  if (!is_device(name)) return true;
  if (name == resource::gpu && (job.annotations().contains(spec::annotation::gpu_fraction) ||
                                job.annotations().contains(spec::annotation::gpu_memory))) {
    return true;
  }
  const auto has_it = [&](const auto& container) {
    return container.resources().requests().count(name) +
               container.resources().limits().count(name) >
           0;
  };
  const auto& pod = job.pod_specs().empty() ? job.pod_spec() : job.pod_specs(0);
  return std::any_of(pod.containers().begin(), pod.containers().end(), has_it) ||
         std::any_of(pod.initcontainers().begin(), pod.initcontainers().end(), has_it);
}

}  // namespace

std::string spending_text(const v1::QueueStatus::Budget& budget) {
  const double spent = budget.spent_hours();
  const std::string& per = budget.stated().per();
  return fmt::format(
      "{} of {} {} {}",
      spent < 100 ? fmt::format("{:.3g}", spent) : fmt::format("{:.0f}", std::floor(spent)),
      budget.stated().hours(), name_hours(budget.stated().resource()),
      per == "day" ? "today" : "this " + per);
}

void warn_of_budgets(const v1::QueueStatus& queue,
                     std::span<const api::JobSubmitRequestItem* const> jobs) {
  for (const v1::QueueStatus::Budget& budget : queue.budgets()) {
    const v1::QueueDefinition::Budget& stated = budget.stated();
    const auto draws_on_it = [&](const auto* job) { return asks_for(*job, stated.resource()); };
    if (budget.spent_hours() < part_spent_for_warning * stated.hours() ||
        std::ranges::none_of(jobs, draws_on_it)) {
      continue;
    }
    const bool is_spent = budget.spent_hours() >= stated.hours();
    warn(fmt::format("queue {} has used {}; {} wait until the budget renews at {}", budget.queue(),
                     spending_text(budget), is_spent ? "such jobs" : "once all are used, such jobs",
                     format_time(spec::to_time(budget.renews_at()))));
  }
}

}  // namespace berth::cli
