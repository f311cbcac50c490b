#pragma once

#include <functional>
#include <vector>

#include "armada/submit.pb.h"
#include "server/api/services.h"

namespace berth::server {

using PreparedJobReader = std::function<Status(const api::JobSubmitRequestItem&, const JobTraits&)>;

// Validates the request, and shows `take` each job with its defaults filled in.
[[nodiscard]] Result<std::vector<JobTraits>> prepare_request(Services& services,
                                                             const api::JobSubmitRequest& request,
                                                             const PreparedJobReader& take = {});

}  // namespace berth::server
