// Submitting jobs.

#include <algorithm>

#include "model/text.h"
#include "server/api/prepared_request.h"
#include "server/messages/conversions.h"
#include "server/messages/encoded_jobs.h"
#include "store/jobs/new_jobs.h"

namespace berth::server {
namespace {

Result<store::Submission> to_submission(Services& services, const api::JobSubmitRequest& request,
                                        const Caller& caller) {
  store::Submission submission{.owner = clean_text(caller.user)};
  spec::Submitter submitter{.user = submission.owner};
  for (const std::string& group : caller.groups) submitter.groups.push_back(clean_text(group));
  store::SpecPacker packer(submitter);
  const auto job_set =
      std::make_shared<const JobSet>(JobSet{request.queue(), request.job_set_id()});

  const auto add_job = [&](const api::JobSubmitRequestItem& item,
                           const JobTraits& traits) -> Status {
    const GangSpec* gang = traits.gang.get();
    if (!is_clean(item.client_id()) || !is_clean(item.external_job_uri()) ||
        (gang != nullptr && !(is_clean(gang->id) && is_clean(gang->uniformity_label)))) {
      return invalid("clientId: it, the external URI or the gang holds a NUL; remove it");
    }
    submission.jobs.push_back({.job = {.job_set = job_set, .traits = traits},
                               .client_id = item.client_id(),
                               .external_uri = item.external_job_uri()});
    packer.add(item);
    return {};
  };
  BERTH_TRY(prepare_request(services, request, add_job));
  submission.packs = std::move(packer).finish();
  return submission;
}

api::JobSubmitResponse acknowledge_jobs(const store::Submission* submission) {
  api::JobSubmitResponse response;
  for (const store::SubmittedJob& submitted : submission->jobs) {
    response.add_job_response_items()->set_job_id(to_text(submitted.job.id));
  }
  return response;
}

// A member that is sent again under its client id is no new member, so it cannot overfill its gang.
Result<std::vector<JobTraits>> new_gang_members(Services& services,
                                                const store::Submission& submission) {
  std::vector<JobTraits> members;
  const auto is_member = [](const store::SubmittedJob& each) {
    return each.job.traits.gang != nullptr;
  };
  if (std::ranges::none_of(submission.jobs, is_member)) return members;
  BERTH_ASSIGN(std::set<std::string> seen, services.database.read([&](store::Connection& database) {
    return store::find_client_ids(database, submission);
  }));
  for (const store::SubmittedJob& each : submission.jobs) {
    const bool is_new = each.client_id.empty() || seen.insert(each.client_id).second;
    if (is_new && is_member(each)) members.push_back(each.job.traits);
  }
  return members;
}

Status check_queue_room(Services& services, const std::string& queue, std::size_t jobs) {
  const std::uint64_t most = services.config.submission.max_queued_jobs_per_queue;
  return services.loop.inspect([&](Ledger& ledger, Time) -> Status {
    const std::uint64_t queued = ledger.queued_jobs(queue);
    if (jobs == 0 || queued + jobs <= most) return {};
    return fail(ErrorCode::resource_exhausted,
                "queue {} has {} queued jobs, and {} more would pass the limit of {} "
                "(maxQueuedJobsPerQueue); wait for some to start, or cancel some",
                queue, queued, jobs, most);
  });
}

// Jobs that are sent again under their client ids take no room.
Status check_queue_room(Services& services, const std::string& queue,
                        const store::Submission& submission) {
  if (check_queue_room(services, queue, submission.jobs.size())) return {};
  BERTH_ASSIGN(const auto known, services.database.read([&](store::Connection& database) {
    return store::find_client_ids(database, submission);
  }));
  const auto is_new = [&](const auto& each) { return !known.contains(each.client_id); };
  return check_queue_room(services, queue, std::ranges::count_if(submission.jobs, is_new));
}

Status submit_jobs(Services& services, const ExchangePtr& exchange,
                   api::JobSubmitRequest& request) {
  BERTH_ASSIGN(store::Submission submission, to_submission(services, request, exchange->caller()));
  BERTH_ASSIGN(const std::vector<JobTraits> members, new_gang_members(services, submission));
  BERTH_TRY(check_queue_room(services, request.queue(), submission));
  return services.loop.change([&](Ledger& ledger, Time now) -> Status {
    BERTH_TRY(ledger.engine().check_gangs(request.queue(), members));
    ledger.submit(
        std::move(submission),
        [exchange](const auto& stored) { exchange->reply(stored.map(acknowledge_jobs)); }, now);
    return {};
  });
}

}  // namespace

void add_submit_methods(Router& router) { router.add("api.Submit.SubmitJobs", submit_jobs); }

}  // namespace berth::server
