#pragma once

#include "berth/v1/jobs.pb.h"
#include "model/job_array.h"
#include "store/history/job_queries.h"

// Stored jobs, runs and arrays as our own API gives them.

namespace berth::server {

[[nodiscard]] v1::RunSummary summarize(const store::RunRecord& record);
[[nodiscard]] v1::JobSummary summarize(const store::JobRecord& job);
// Without counts.
[[nodiscard]] v1::ArraySummary summarize(const ArrayShape& shape);

void set_state_counts(google::protobuf::Map<std::string, std::uint64_t>& by_name,
                      const std::map<JobState, std::uint64_t>& counts);

}  // namespace berth::server
