#pragma once

#include <optional>
#include <string>

#include "executor/pods/pod_state.h"
#include "model/error.h"

// A run whose pod cannot be made, or does not start.

namespace berth::executor {

struct StartLimits {
  Duration pending;
  // For an image that the registry has refused.
  Duration refused_image;
};

struct Patience {
  Time until;
  // What the run comes to if it has not started by then.
  v1::RunReport verdict;
};

// For a pod that has not started, or is stranded.
[[nodiscard]] Patience patience_for(const PodState& pod, const StartLimits& limits);

// Whether the pod's status gives no reason for its wait, so that only its events can.
[[nodiscard]] bool waits_silently(const PodState& pod);
// Empty if nothing is known to be in its way.
[[nodiscard]] std::string obstacle_of(const PodState& pod);

// What a run comes to when its creation is refused. Nothing if it is worth trying again here.
[[nodiscard]] std::optional<v1::RunReport> judge_refusal(const std::string& run_id,
                                                         const Error& error, bool as_submitter);

}  // namespace berth::executor
