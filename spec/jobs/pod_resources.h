#pragma once

#include "spec/configuration/config.h"
#include "spec/wire/pod_request.h"

namespace berth::spec {

// Checks every request and limit of a submitted pod, fills in those that are missing, and returns
// its effective request. A limit fills a missing request before any default applies.
[[nodiscard]] Result<ResourceList> settle_resources(core::PodSpec& pod, const Config& config);

// Raises the effective request for memory by exactly `bytes`, and the limits with it.
void add_memory(core::PodSpec& pod, Amount bytes);

// Takes a resource that Kubernetes does not know out of every container.
void remove_resource(core::PodSpec& pod, const std::string& name);

}  // namespace berth::spec
