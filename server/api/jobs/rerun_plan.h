#pragma once

#include <map>
#include <vector>

#include "berth/v1/job_control.pb.h"
#include "server/api/services.h"
#include "store/history/subjects.h"

namespace berth::server {

// A job or an array that is to run again.
struct Original {
  store::Subject subject;
  bool is_dependant = false;
  // For an array: the indices that run again, and whether those are all that did not succeed.
  ArrayIndicesPtr indices;
  bool covers_failures = true;
  // With placeholders for those of the plan. Null if it has none.
  ConditionsPtr conditions;
};

// Whether the caller may run others' failed jobs again as theirs.
[[nodiscard]] Status check_may_keep_owners(const Services& services, const Caller& caller);

// In the order of their ids. It fails if there is nothing to run again.
[[nodiscard]] Result<std::vector<Original>> plan_rerun(Services& services, const Caller& caller,
                                                       const v1::RerunJobsRequest& request);

}  // namespace berth::server
