#pragma once

#include "k8s/pod.pb.h"
#include "model/error.h"
#include "model/resources.h"

namespace berth::spec {

namespace core = k8s::io::api::core::v1;

// What the pod holds on its node, as Kubernetes computes it, without the pod slot. That is the
// larger of its containers with all sidecars, and of each init container with the sidecars before
// it; a pod-level request replaces that figure, and overhead is added. A container's limit stands
// in for its missing request.
[[nodiscard]] Result<ResourceList> effective_request(const core::PodSpec& pod);

// An init container that keeps running beside the others.
[[nodiscard]] inline bool is_sidecar(const core::Container& init_container) {
  return init_container.restartpolicy() == "Always";
}

[[nodiscard]] inline bool is_huge_pages(std::string_view resource) {
  return resource.starts_with("hugepages-");
}

}  // namespace berth::spec
