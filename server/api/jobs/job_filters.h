#pragma once

#include "berth/v1/jobs.pb.h"
#include "server/api/services.h"
#include "store/history/job_queries.h"

namespace berth::server {

// The jobs that a caller asks for and may see. A page token is the id of the last job or array on
// the page before.
[[nodiscard]] Result<store::JobFilter> read_filter(Services& services, const Caller& caller,
                                                   const v1::JobFilter& given,
                                                   std::string_view page_token = "");

}  // namespace berth::server
