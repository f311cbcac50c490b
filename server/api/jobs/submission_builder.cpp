#include "server/api/jobs/submission_builder.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "server/api/jobs/prepared_request.h"
#include "store/history/job_queries.h"

namespace berth::server {

spec::Submitter submitter_of(const Caller& caller) {
  spec::Submitter submitter{.user = clean_text(caller.user)};
  for (const std::string& group : caller.groups) submitter.groups.push_back(clean_text(group));
  return submitter;
}

SubmissionBuilder::SubmissionBuilder(Services& services, const Caller& caller)
    : services_(services), caller_(caller) {
  act_for(submitter_of(caller));
}

void SubmissionBuilder::act_for(const spec::Submitter& submitter) {
  owner_ = submitter.user;
  packer_.set_submitter(submitter);
}

Status SubmissionBuilder::add(const JobSet& names, std::span<const std::string_view> items) {
  const auto job_set = std::make_shared<const JobSet>(names);
  if (submission_.jobs.empty()) {
    submission_.jobs.reserve(items.size());
    graph_items_.reserve(items.size());
  }
  std::size_t place = submission_.jobs.size();
  BERTH_ASSIGN(std::vector<JobTraits> jobs,
               prepare_items(services_, owner_, names, items,
                             [&](const auto& item, const JobTraits& traits, spec::JobTies ties) {
                               return add_job(job_set, item, traits, std::move(ties));
                             }));
  for (JobTraits& job : jobs) submission_.jobs[place++].job.traits.key = std::move(job.key);
  packer_.close_pack();
  return {};
}

Status SubmissionBuilder::add_job(const JobSetPtr& job_set, const api::JobSubmitRequestItem& item,
                                  const JobTraits& traits, spec::JobTies ties) {
  const GangSpec* gang = traits.gang.get();
  if (!is_clean(item.client_id()) || !is_clean(item.external_job_uri()) ||
      (gang != nullptr && !(is_clean(gang->id) && is_clean(gang->uniformity_label)))) {
    return invalid("clientId: it, the external URI or the gang holds a NUL; remove it");
  }
  BERTH_TRY(spec::check_runnable(item));
  submission_.jobs.push_back({.job = {.job_set = job_set, .traits = traits},
                              .client_id = item.client_id(),
                              .external_uri = item.external_job_uri(),
                              .name = ties.name,
                              .labels = store::encode_labels(item.labels()),
                              .array = ties.array.value_or(ArrayShape())});
  if (ties.array) packer_.close_pack();
  packer_.add(item);
  if (ties.array) packer_.close_pack();
  graph_items_.push_back({std::move(ties), gang != nullptr ? gang->id : ""});
  return {};
}

Status SubmissionBuilder::resolve_references() {
  BERTH_ASSIGN(std::vector<Parents> parents,
               find_parents(services_, caller_, std::move(graph_items_), UnknownNames::refused));
  // A repeat would take the other's id, and could so become its own parent.
  absl::flat_hash_set<std::string_view> client_ids;
  for (std::size_t place = 0; place < parents.size(); ++place) {
    const std::string& client_id = submission_.jobs[place].client_id;
    if (!client_id.empty() && !client_ids.insert(client_id).second) {
      return invalid(
          "jobs[{}].clientId: an earlier job has it too; among jobs with dependencies, give each "
          "its own",
          place);
    }
    set_conditions(place, std::move(parents[place].conditions));
  }
  return {};
}

SubmissionBuilder::ArrivalsByQueue SubmissionBuilder::count_arrivals(
    std::optional<store::ClientIds> known) const {
  ArrivalsByQueue by_queue;
  for (const store::SubmittedJob& each : submission_.jobs) {
    const std::string& queue = each.job.job_set->queue;
    if (known && !each.client_id.empty() && !known->emplace(queue, each.client_id).second) continue;
    Arrivals& arrivals = by_queue[queue];
    arrivals.jobs += each.array.indices ? each.array.indices->size() : 1;
    if (each.job.traits.gang) arrivals.gang_members.push_back(each.job.traits);
  }
  return by_queue;
}

Status SubmissionBuilder::check_room(const ArrivalsByQueue& by_queue) const {
  const std::uint64_t most = services_.config->submission.max_queued_jobs_per_queue;
  return services_.loop.inspect([&](Ledger& ledger, Time) -> Status {
    for (const auto& [queue, arrivals] : by_queue) {
      const std::uint64_t queued = ledger.queued_jobs(queue);
      if (queued + arrivals.jobs <= most) continue;
      return fail(ErrorCode::resource_exhausted,
                  "queue {} has {} queued jobs, and {} more would pass the limit of {} "
                  "(maxQueuedJobsPerQueue); wait for some to start, or cancel some",
                  queue, queued, arrivals.jobs, most);
    }
    return {};
  });
}

Status SubmissionBuilder::submit(SubmitWaiter waiter) && {
  submission_.packs = std::move(packer_).finish();
  ArrivalsByQueue by_queue = count_arrivals(std::nullopt);
  const auto has_gangs = [](const auto& entry) { return !entry.second.gang_members.empty(); };
  // Repeats are looked up only where they could overfill a gang or a queue.
  if (std::ranges::any_of(by_queue, has_gangs) || !check_room(by_queue)) {
    BERTH_ASSIGN(store::ClientIds known, services_.database.read([&](store::Connection& database) {
      return store::find_client_ids(database, submission_);
    }));
    by_queue = count_arrivals(std::move(known));
    BERTH_TRY(check_room(by_queue));
  }
  return services_.loop.change([&](Ledger& ledger, Time now) -> Status {
    for (const auto& [queue, arrivals] : by_queue) {
      BERTH_TRY(ledger.engine().check_gangs(queue, arrivals.gang_members));
    }
    ledger.submit(std::move(submission_), std::move(waiter), now);
    return {};
  });
}

}  // namespace berth::server
