#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "armada/executor_api.pb.h"
#include "armada/submit.pb.h"
#include "model/job.h"
#include "model/run.h"
#include "spec/configuration/config.h"

// A job's spec, from submission to lease.

namespace berth::spec {

using JobItems = google::protobuf::RepeatedPtrField<api::JobSubmitRequestItem>;

// Validates the items of one request and fills in their defaults, leaving each pod in `pod_spec`.
// Jobs with equal keys share the pointer, as do the members of a gang. An error names the item's
// index and the field. Nothing in a prepared item depends on the job's id.
[[nodiscard]] Result<std::vector<JobTraits>> prepare_jobs(JobItems& items, const Config& config,
                                                          std::string_view default_namespace = {},
                                                          std::string_view queue = {});

// Refuses an item that a file's reader has made only for sizing.
[[nodiscard]] Status check_runnable(const api::JobSubmitRequestItem& item);

// Checks the names that a request gives its queue and job set.
[[nodiscard]] Status validate_job_set(const JobSet& job_set);

// Armada's rule: rounded, and clamped to 32 bits.
[[nodiscard]] std::uint32_t to_priority(double priority);

struct Submitter {
  std::string user;
  std::vector<std::string> groups;
};

// The job as clients see it, from its prepared item.
[[nodiscard]] api::Job make_job(api::JobSubmitRequestItem item, JobId id, const JobSet& job_set,
                                const Submitter& submitter);

// What an executor needs to start the run, from the job's prepared item: the pod with all that
// the scheduler adds, and its services and ingresses.
[[nodiscard]] executorapi::JobRunLease make_lease(api::JobSubmitRequestItem item,
                                                  const Lease& lease, const Submitter& submitter,
                                                  const Config& config);

// The same two into an empty message, which takes the item's parts.
void write_job(api::Job& job, api::JobSubmitRequestItem& item, JobId id, const JobSet& job_set,
               const Submitter& submitter);
void write_lease(executorapi::JobRunLease& message, api::JobSubmitRequestItem& item,
                 const Lease& lease, const Submitter& submitter, const Config& config);

}  // namespace berth::spec
