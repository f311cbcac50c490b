#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "spec/jobs/job.h"

// A job's labels and annotations, some of which carry meaning.

namespace berth::spec {

using StringMap = google::protobuf::Map<std::string, std::string>;

struct JobAnnotations {
  std::optional<GangSpec> gang;
  bool fail_fast = false;
  bool requeue_if_preempted = false;
  std::vector<std::string> pools;
  std::vector<std::string> clusters;
};

// Validates the labels and annotations, and adds those that the site gives to gangs.
[[nodiscard]] Result<JobAnnotations> prepare_metadata(api::JobSubmitRequestItem& item,
                                                      const SubmissionConfig& rules);

// In each value, {JobId} becomes the id and {{JobId}} becomes JobId.
void fill_in_job_id(StringMap& entries, std::string_view job_id);

}  // namespace berth::spec
