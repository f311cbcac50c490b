#pragma once

#include "berth/v1/jobs.pb.h"
#include "store/history/job_queries.h"

namespace berth::store {

enum class UsageOrder : std::uint8_t { newest, waste };

// What the latest runs of jobs asked for and used: for some jobs, and for all by queue and by
// owner.
[[nodiscard]] Result<v1::UsageResponse> measure_usage(Connection& connection,
                                                      const JobFilter& filter,
                                                      std::size_t job_limit, UsageOrder order);

}  // namespace berth::store
