// What would become of jobs if they were submitted.

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "server/api/jobs/parents.h"
#include "server/api/jobs/prepared_request.h"
#include "server/api/questions.h"
#include "server/messages/conversions.h"
#include "server/messages/encoded_jobs.h"

namespace berth::server {
namespace {

// Of all the request's arrays together.
constexpr std::size_t most_tried_tasks = 10'000;

// One item of the request.
struct TriedItem {
  std::string client_id;
  ArrayShape array;
  // Why it would be no new job. Empty if it would be one.
  std::string repeat;
  // Why it would not get into line, if that is for a parent.
  std::string wait;
  // How many of the engine's jobs stand for it.
  std::size_t jobs = 0;
};

Status mark_repeats(Services& services, const std::string& queue, std::vector<TriedItem>& items) {
  std::vector<std::string> ids;
  for (const TriedItem& item : items) {
    if (!item.client_id.empty()) ids.push_back(item.client_id);
  }
  if (ids.empty()) return {};
  BERTH_ASSIGN(const auto stored, services.database.read([&](store::Connection& database) {
    return store::find_by_client_id(database, queue, ids);
  }));
  absl::flat_hash_set<std::string_view> seen;
  for (TriedItem& item : items) {
    if (item.client_id.empty()) continue;
    if (const auto job = stored.find(item.client_id); job != stored.end()) {
      item.repeat = fmt::format("Its client id is that of job {}, in job set {}.",
                                to_text(job->second.id), job->second.job_set);
    } else if (!seen.insert(item.client_id).second) {
      item.repeat = "Its client id is that of an earlier job in the same submission.";
    }
  }
  return {};
}

// To the engine, a job that waits for a parent is one that is held.
void mark_waits(const std::vector<Parents>& parents, std::vector<TriedItem>& items,
                std::vector<JobTraits>& traits) {
  std::map<const GangSpec*, std::string> gang_waits;
  for (std::size_t place = 0; place < parents.size(); ++place) {
    const auto& [conditions, prospect, reference] = parents[place];
    if (prospect == Prospect::met) continue;
    traits[place].extras.held = true;
    items[place].wait =
        prospect == Prospect::open
            ? fmt::format("It depends on {}.", reference)
            : fmt::format("It would be cancelled, because of how {} ended.", reference);
    if (traits[place].gang) gang_waits.emplace(traits[place].gang.get(), items[place].wait);
  }
  for (std::size_t place = 0; place < parents.size(); ++place) {
    const auto gang = gang_waits.find(traits[place].gang.get());
    if (gang != gang_waits.end()) items[place].wait = gang->second;
  }
}

std::vector<JobTraits> jobs_to_try(std::vector<TriedItem>& items,
                                   const std::vector<JobTraits>& traits) {
  std::vector<JobTraits> jobs;
  std::size_t tasks_left = most_tried_tasks;
  for (std::size_t place = 0; place < items.size(); ++place) {
    TriedItem& item = items[place];
    item.jobs = item.repeat.empty() ? 1 : 0;
    if (const ArrayShape& array = item.array;
        item.jobs > 0 && array.indices && !traits[place].extras.held) {
      const std::size_t at_once = array.throttle == 0 ? SIZE_MAX : array.throttle;
      item.jobs = std::max<std::size_t>(
          std::min<std::size_t>({array.indices->size(), at_once, tasks_left}), 1);
      tasks_left -= std::min(tasks_left, item.jobs);
    }
    jobs.insert(jobs.end(), item.jobs, traits[place]);
  }
  return jobs;
}

// An array is told by its first task.
void describe_outcomes(v1::DryRunResponse::Outcome& wire, const TriedItem& item,
                       std::span<const DryRunOutcome> outcomes) {
  const DryRunOutcome& first = outcomes.front();
  *wire.mutable_assignment() = to_wire(first.assignment);
  wire.set_reason(
      clean_text(item.wait.empty() || first.assignment.never ? first.reason : item.wait));
  std::size_t starts = 0;
  for (const DryRunOutcome& outcome : outcomes) {
    for (const JobId victim : outcome.would_preempt) wire.add_would_preempt(to_text(victim));
    starts += outcome.placement ? 1 : 0;
  }
  if (!first.placement) return;
  wire.set_would_start(true);
  wire.set_pool(first.placement->pool);
  wire.set_cluster(first.placement->address.executor);
  wire.set_node(first.placement->address.node);
  if (!item.array.indices) return;
  const bool has_tried_all = starts < outcomes.size() || starts == item.array.throttle ||
                             starts == item.array.indices->size();
  wire.set_reason(fmt::format("{}{} of its {} tasks would start now.",
                              has_tried_all ? "" : "At least ", starts,
                              item.array.indices->size()));
}

v1::DryRunResponse dry_run_message(std::span<const DryRunOutcome> outcomes,
                                   const std::vector<TriedItem>& items) {
  v1::DryRunResponse response;
  for (const TriedItem& item : items) {
    v1::DryRunResponse::Outcome& wire = *response.add_outcomes();
    if (item.repeat.empty()) {
      describe_outcomes(wire, item, outcomes.first(item.jobs));
      outcomes = outcomes.subspan(item.jobs);
    } else {
      wire.mutable_assignment();
      wire.set_exists(true);
      wire.set_reason(item.repeat);
    }
  }
  return response;
}

Status dry_run_jobs(Services& services, const ExchangePtr& exchange,
                    api::JobSubmitRequest& request) {
  const auto items = std::make_shared<std::vector<TriedItem>>();
  std::vector<spec::JobGraph::Item> graph_items;
  const auto note = [&](const api::JobSubmitRequestItem& item, const JobTraits& traits,
                        spec::JobTies ties) {
    items->push_back({item.client_id(), ties.array.value_or(ArrayShape())});
    graph_items.push_back({std::move(ties), traits.gang ? traits.gang->id : ""});
    return Status();
  };
  BERTH_ASSIGN(std::vector<JobTraits> traits,
               prepare_items(services, exchange->caller(), {request.queue(), request.job_set_id()},
                             encoded_jobs(request), note));
  BERTH_ASSIGN(
      const std::vector<Parents> parents,
      find_parents(services, exchange->caller(), std::move(graph_items), UnknownNames::awaited));
  BERTH_TRY(mark_repeats(services, request.queue(), *items));
  mark_waits(parents, *items, traits);
  std::vector<JobTraits> jobs = jobs_to_try(*items, traits);
  BERTH_TRY(services.loop.inspect(
      [&](Ledger& ledger, Time) { return ledger.engine().check_gangs(request.queue(), jobs); }));
  const auto dry_run = std::make_shared<DryRun>(request.queue(), std::move(jobs));
  ask(services, exchange, [&services, exchange, dry_run, items]() -> Result<bool> {
    BERTH_ASSIGN(const bool is_done, services.loop.inspect([&](Ledger& ledger, Time now) {
      return Result<bool>(ledger.engine().advance(*dry_run, now));
    }));
    if (is_done) {
      services.workers.calls.post([exchange, dry_run, items] {
        exchange->reply(Result<v1::DryRunResponse>(dry_run_message(dry_run->outcomes, *items)));
      });
    }
    return is_done;
  });
  return {};
}

}  // namespace

void add_dry_run_methods(Router& router) { router.add("berth.v1.Jobs.DryRun", dry_run_jobs); }

}  // namespace berth::server
