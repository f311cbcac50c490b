// Submitting jobs.

#include "server/api/jobs/submission_builder.h"
#include "server/messages/encoded_parts.h"

namespace berth::server {
namespace {

api::JobSubmitResponse acknowledge_jobs(const store::Submission* submission) {
  api::JobSubmitResponse response;
  for (const store::SubmittedJob& submitted : submission->jobs) {
    response.add_job_response_items()->set_job_id(to_text(submitted.job.id));
  }
  return response;
}

Status submit_jobs(Services& services, const ExchangePtr& exchange,
                   api::JobSubmitRequest& request) {
  SubmissionBuilder builder(services, exchange->caller());
  BERTH_TRY(builder.add({request.queue(), request.job_set_id()}, encoded_jobs(request)));
  BERTH_TRY(builder.resolve_references());
  return std::move(builder).submit(
      [exchange](const auto& stored) { exchange->reply(stored.map(acknowledge_jobs)); });
}

}  // namespace

void add_submit_methods(Router& router) { router.add("api.Submit.SubmitJobs", submit_jobs); }

}  // namespace berth::server
