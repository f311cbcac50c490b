#pragma once

#include "berth/v1/jobs.pb.h"
#include "store/history/job_queries.h"

namespace berth::store {

struct JobGroup {
  // The queue of a job set, or the cluster of a node. Otherwise empty.
  std::string within;
  // Empty for the jobs that have no such value, such as those that never ran.
  std::string name;
  Time last_submitted;
  std::map<JobState, std::uint64_t> by_state;
};

struct JobGroupPage {
  std::vector<JobGroup> groups;
  // On all pages together. Zero if this one is empty.
  std::uint64_t total = 0;
};

// Largest first. Requires a value of `by` that the contract names.
[[nodiscard]] Result<JobGroupPage> group_jobs(Connection& connection, const JobFilter& filter,
                                              v1::GroupJobsRequest::By by, std::uint32_t skip,
                                              std::size_t limit);

}  // namespace berth::store
