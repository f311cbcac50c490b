#include "server/api/jobs/job_trial.h"

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_set.h>

#include "server/api/jobs/prepared_request.h"
#include "server/messages/conversions.h"
#include "spec/job_files/job_file.h"

namespace berth::server {
namespace {

// Of all arrays together.
constexpr std::size_t most_tried_tasks = 10'000;

}  // namespace

Status JobTrial::add(const Caller& caller, const JobSet& job_set,
                     std::span<const std::string_view> items) {
  const std::size_t first = items_.size();
  const auto note = [&](const api::JobSubmitRequestItem& item, const JobTraits& traits,
                        spec::JobTies ties) {
    items_.push_back({.client_id = item.client_id(), .array = ties.array.value_or(ArrayShape())});
    ties_.push_back({std::move(ties), traits.gang ? job_set.queue + '\0' + traits.gang->id : ""});
    return Status();
  };
  Result<std::vector<JobTraits>> traits =
      prepare_items(services_, caller.user, job_set, items, note);
  if (!traits) {
    items_.resize(first);
    ties_.resize(first);
    return fail(spec::count_items_from(first, std::move(traits.error())));
  }
  for (std::size_t place = first; place < items_.size(); ++place) {
    items_[place].traits = std::move((*traits)[place - first]);
    tried_[job_set.queue].push_back(place);
  }
  return {};
}

Status JobTrial::add_untried(const std::string& queue, spec::JobItems items) {
  BERTH_ASSIGN(const std::string default_namespace,
               services_.loop.peek([&](Ledger& ledger, Time) -> Result<std::string> {
                 return ledger.default_namespace(queue);
               }));
  Result<std::vector<JobTraits>> traits =
      spec::prepare_jobs(items, *services_.config.get(), default_namespace, queue);
  if (!traits) return fail(spec::count_items_from(items_.size(), std::move(traits.error())));
  for (int index = 0; index < items.size(); ++index) {
    JobTraits& job = (*traits)[index];
    // Others may wait for it, but its own parents do not matter.
    BERTH_ASSIGN(spec::JobTies ties, spec::read_ties(items[index]));
    ties.references.clear();
    ties_.push_back({std::move(ties), job.gang ? queue + '\0' + job.gang->id : ""});
    untried_[queue].push_back(items_.size());
    items_.push_back({.traits = std::move(job)});
  }
  return {};
}

Status JobTrial::prepare(const Caller& caller, UnknownNames unknown_names) {
  BERTH_ASSIGN(const std::vector<Parents> parents,
               find_parents(services_, caller, ties_, unknown_names));
  mark_waits(parents);
  for (const auto& [queue, places] : tried_) {
    BERTH_TRY(mark_repeats(queue, places));
    BERTH_TRY(check_gangs(queue, places));
  }
  pose_questions();
  return {};
}

Status JobTrial::mark_repeats(const std::string& queue, std::span<const std::size_t> places) {
  std::vector<std::string> ids;
  for (const std::size_t place : places) {
    if (!items_[place].client_id.empty()) ids.push_back(items_[place].client_id);
  }
  if (ids.empty()) return {};
  BERTH_ASSIGN(const auto stored, services_.database.read([&](store::Connection& database) {
    return store::find_by_client_id(database, queue, ids);
  }));
  absl::flat_hash_set<std::string_view> seen;
  for (const std::size_t place : places) {
    Item& item = items_[place];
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
void JobTrial::mark_waits(const std::vector<Parents>& parents) {
  std::map<std::string_view, std::string> gang_waits;
  for (std::size_t place = 0; place < parents.size(); ++place) {
    const auto& [conditions, prospect, reference] = parents[place];
    if (prospect == Prospect::met) continue;
    items_[place].traits.extras.held = true;
    items_[place].wait =
        prospect == Prospect::open
            ? fmt::format("It depends on {}.", reference)
            : fmt::format("It would be cancelled, because of how {} ended.", reference);
    if (!ties_[place].gang.empty()) gang_waits.emplace(ties_[place].gang, items_[place].wait);
  }
  for (std::size_t place = 0; place < parents.size(); ++place) {
    const auto gang = gang_waits.find(ties_[place].gang);
    if (gang != gang_waits.end()) items_[place].wait = gang->second;
  }
}

Status JobTrial::check_gangs(const std::string& queue, std::span<const std::size_t> places) {
  std::vector<JobTraits> members;
  std::vector<std::size_t> member_places;
  for (const std::size_t place : places) {
    if (!items_[place].traits.gang || !items_[place].repeat.empty()) continue;
    members.push_back(items_[place].traits);
    member_places.push_back(place);
  }
  const auto check_up_to = [&](std::size_t last) {
    return services_.loop.inspect([&](Ledger& ledger, Time) {
      return ledger.engine().check_gangs(queue, std::span(members).first(last + 1));
    });
  };
  if (members.empty()) return {};
  Status checked = check_up_to(members.size() - 1);
  if (checked || checked.error().code == ErrorCode::unavailable) return checked;
  // The engine does not say which member it refuses, so that is found by halving.
  const auto earlier = std::views::iota(std::size_t{0}, members.size() - 1);
  const auto refused = std::ranges::partition_point(
      earlier, [&](std::size_t last) { return check_up_to(last).has_value(); });
  return fail(checked.error().code, "jobs[{}]: {}", member_places[refused - earlier.begin()],
              checked.error().message);
}

void JobTrial::pose_questions() {
  std::vector<std::string> queues;
  std::map<std::size_t, std::size_t> queue_by_place;
  for (const auto& [queue, places] : tried_) {
    for (const std::size_t place : places) queue_by_place[place] = queues.size();
    queues.push_back(queue);
  }
  std::vector<JobTraits> jobs;
  std::vector<std::size_t> queue_of;
  std::size_t tasks_left = most_tried_tasks;
  for (const auto& [place, queue] : queue_by_place) {
    Item& item = items_[place];
    item.jobs = item.repeat.empty() ? 1 : 0;
    if (const ArrayShape& array = item.array;
        item.jobs > 0 && array.indices && !item.traits.extras.held) {
      const std::size_t at_once = array.throttle == 0 ? SIZE_MAX : array.throttle;
      item.jobs = std::max<std::size_t>(
          std::min<std::size_t>({array.indices->size(), at_once, tasks_left}), 1);
      tasks_left -= std::min(tasks_left, item.jobs);
    }
    jobs.insert(jobs.end(), item.jobs, item.traits);
    queue_of.insert(queue_of.end(), item.jobs, queue);
  }
  dry_run_.emplace(std::move(queues), std::move(queue_of), std::move(jobs));

  for (const auto& [queue, places] : untried_) {
    std::vector<JobTraits> asked;
    for (const std::size_t place : places) asked.push_back(items_[place].traits);
    queries_.emplace_back(queue, asked);
  }
}

Result<bool> JobTrial::advance() {
  return services_.loop.inspect([&](Ledger& ledger, Time now) -> Result<bool> {
    if (queries_done_ == queries_.size()) return ledger.engine().advance(dry_run_.value(), now);
    if (ledger.engine().advance(queries_[queries_done_], now)) ++queries_done_;
    return false;
  });
}

// An array is told by its first task.
void JobTrial::describe_tried(v1::DryRunResponse::Outcome& wire, const Item& item,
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

void JobTrial::describe(Outcomes& outcomes) const {
  std::span<const DryRunOutcome> rest = dry_run_.value().outcomes;
  for (const Item& item : items_) {
    v1::DryRunResponse::Outcome& wire = *outcomes.Add();
    if (item.jobs > 0) {
      describe_tried(wire, item, rest.first(item.jobs));
      rest = rest.subspan(item.jobs);
    } else {
      wire.mutable_assignment();
      wire.set_exists(!item.repeat.empty());
      wire.set_reason(item.repeat);
    }
  }
  auto query = queries_.begin();
  for (const auto& [queue, places] : untried_) {
    for (std::size_t index = 0; index < places.size(); ++index) {
      *outcomes[static_cast<int>(places[index])].mutable_assignment() =
          to_wire(query->answers[index]);
    }
    ++query;
  }
}

}  // namespace berth::server
