#pragma once

#include "model/scheduling_key.h"
#include "spec/configuration/config.h"
#include "spec/wire/pod_request.h"

namespace berth::spec {

// Validates a submitted pod, fills in its defaults, and sets what it decides of the key. It checks
// the fields that Berth reads and the usual slips; Kubernetes judges the rest. The key comes with
// its `gpu_memory`.
[[nodiscard]] Status prepare_pod(core::PodSpec& pod, const Config& config, SchedulingKey& key);

}  // namespace berth::spec
