#pragma once

#include <string>

#include "kube/object.h"
#include "spec/wire/pod_request.h"

// Asking for GPUs through Dynamic Resource Allocation.

namespace berth::executor {

constexpr kube::Resource resource_claims{"resource.k8s.io/v1", "resourceclaims"};
constexpr kube::Resource resource_slices{"resource.k8s.io/v1", "resourceslices"};
constexpr kube::Resource device_classes{"resource.k8s.io/v1", "deviceclasses"};

// Makes the pod name the claim instead of asking for nvidia.com/gpu, and returns the claim's spec
// as JSON. That is the same for all pods with a part of a GPU, so any of them can create it.
[[nodiscard]] std::string ask_by_claim(spec::core::PodSpec& pod, const std::string& claim,
                                       const std::string& device_class);

}  // namespace berth::executor
