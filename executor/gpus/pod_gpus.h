#pragma once

#include <cstdint>
#include <vector>

#include "spec/wire/pod_request.h"

namespace berth::executor {

// A container that asks for GPUs. A part of one counts as one.
struct GpuContainer {
  spec::core::Container* container = nullptr;
  std::int64_t count = 0;
  // It ends before the others start, so they can have its GPUs.
  bool is_init = false;
};

[[nodiscard]] std::vector<GpuContainer> gpu_containers(spec::core::PodSpec& pod);
// How many the pod needs at once. A part of one counts as one.
[[nodiscard]] std::int64_t count_gpus(const spec::core::PodSpec& pod);

}  // namespace berth::executor
