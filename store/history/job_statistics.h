#pragma once

#include "berth/v1/jobs.pb.h"
#include "store/history/job_queries.h"

// Figures over many jobs, each by its latest run. Postgres does the sums.

namespace berth::store {

[[nodiscard]] Result<v1::LatencyResponse> measure_latency(Connection& connection,
                                                          const JobFilter& filter);

}  // namespace berth::store
