#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/gpus/node_gpus.h"
#include "kube/object.h"
#include "spec/wire/pod_request.h"

// What HAMi writes on nodes and pods, and how a pod asks it for particular GPUs.

namespace berth::executor {

// Its value is a list of UUIDs, with commas.
constexpr const char* hami_devices_annotation = "nvidia.com/use-gpuuuid";

// The GPUs that HAMi has registered on the node, by UUID. Nothing if it has registered none.
[[nodiscard]] Result<std::optional<NodeGpus>> read_hami_node(kube::Value node);

// The UUIDs of those that HAMi has given the pod, each once.
[[nodiscard]] std::vector<std::string> read_hami_pod(kube::Value pod);

// `part` is in thousandths, and zero for whole GPUs. `memory_mib` is the device's, if it is known.
void ask_hami(spec::core::PodSpec& pod, std::uint32_t part, std::int64_t memory_mib);

}  // namespace berth::executor
