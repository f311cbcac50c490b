#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "spec/jobs/job.h"
#include "spec/jobs/job_ties.h"
#include "spec/jobs/lease_additions.h"

// A job's labels and annotations, some of which carry meaning.

namespace berth::spec {

// The most that berth/retries and berth/requeueAtLimit may give.
constexpr std::uint16_t most_repeats = 1000;

struct JobAnnotations {
  std::optional<GangSpec> gang;
  bool fail_fast = false;
  bool requeue_if_preempted = false;
  std::vector<std::string> pools;
  std::vector<std::string> clusters;
  JobExtras extras;
  JobTies ties;
  // Whether it may have annotations for these, which few jobs do.
  bool mentions_gpus = false;
  bool mentions_topology = false;
};

// Validates the labels and annotations, and adds those that the site gives to gangs. The
// ties are taken out of the item.
[[nodiscard]] Result<JobAnnotations> prepare_metadata(api::JobSubmitRequestItem& item,
                                                      const SubmissionConfig& rules);

// In each value but an attached file, {JobId} becomes the id and {{JobId}} becomes JobId.
void fill_in_job_id(StringMap& entries, std::string_view job_id);

}  // namespace berth::spec
