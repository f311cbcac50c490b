#pragma once

#include <span>
#include <string_view>

#include "model/scheduling_key.h"
#include "spec/wire/pod_request.h"

// Selectors, affinity, taints and tolerations, between Kubernetes's spelling and the model's.

namespace berth::spec {

// Sets the key's selector, affinity and tolerations. Refuses what Kubernetes would refuse.
[[nodiscard]] Status read_constraints(const core::PodSpec& pod, SchedulingKey& key);

[[nodiscard]] Result<Taint> to_taint(const core::Taint& taint);

void append_toleration(core::PodSpec& pod, const Toleration& toleration);

}  // namespace berth::spec
