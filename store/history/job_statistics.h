#pragma once

#include "berth/v1/jobs.pb.h"
#include "store/history/job_queries.h"

// Figures over many jobs, each by its latest run. Postgres does the sums.

namespace berth::store {

[[nodiscard]] Result<v1::LatencyResponse> measure_latency(Connection& connection,
                                                          const JobFilter& filter);

// Lists the newest `job_limit` jobs, and sums all by queue.
[[nodiscard]] Result<v1::UsageResponse> measure_usage(Connection& connection,
                                                      const JobFilter& filter,
                                                      std::size_t job_limit);

}  // namespace berth::store
