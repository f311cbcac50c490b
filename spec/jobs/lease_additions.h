#pragma once

#include <string>
#include <string_view>

#include "armada/submit.pb.h"
#include "model/time.h"
#include "spec/configuration/submission_config.h"
#include "spec/wire/pod_request.h"

// Annotations that change a pod when it is leased, so that they work with any executor: files that
// travel with the job, and a signal before its time limit.

namespace berth::spec {

using StringMap = google::protobuf::Map<std::string, std::string>;

constexpr std::size_t max_attached_file_bytes = 128 << 10;

struct LimitSignal {
  // Without SIG.
  std::string name;
  Duration lead = std::chrono::seconds(60);
  // Only for the commands that an sbatch script starts with srun.
  bool is_for_srun = false;
};

// USR1, USR1@120 or SIGTERM@2m, perhaps after "srun:".
[[nodiscard]] Result<LimitSignal> parse_limit_signal(std::string_view text);

// For an item whose pod has its defaults. An error names the annotation.
[[nodiscard]] Status check_lease_additions(const api::JobSubmitRequestItem& item,
                                           const SubmissionConfig& rules);

void make_lease_additions(core::PodSpec& pod, const StringMap& annotations, Time leased_at);

}  // namespace berth::spec
