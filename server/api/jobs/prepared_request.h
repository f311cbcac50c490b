#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "server/api/services.h"
#include "spec/jobs/job_ties.h"

namespace berth::server {

using PreparedJobReader =
    std::function<Status(const api::JobSubmitRequestItem&, const JobTraits&, spec::JobTies)>;

// As spec::prepare_jobs does, for encoded items. `take` may add to each job's traits, or refuse it.
[[nodiscard]] Result<std::vector<JobTraits>> prepare_encoded_jobs(
    std::span<const std::string_view> items, const spec::Config& config,
    std::string_view default_namespace, std::string_view queue,
    const std::function<Status(const api::JobSubmitRequestItem&, JobTraits&, spec::JobTies)>& take);

// What a submission, a dry run and a rerun share: the names, the queue, the defaults and every
// check. Each item is an encoded JobSubmitRequestItem. `take` is shown each once it has its
// defaults, and may refuse it. A gang member's key is final only in the result.
[[nodiscard]] Result<std::vector<JobTraits>> prepare_items(Services& services,
                                                           const std::string& user,
                                                           const JobSet& job_set,
                                                           std::span<const std::string_view> items,
                                                           const PreparedJobReader& take);

}  // namespace berth::server
