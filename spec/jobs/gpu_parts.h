#pragma once

#include "model/scheduling_key.h"
#include "spec/jobs/lease_additions.h"

// The ways to ask for a part of one GPU: less than 1 of the resource, or KAI's annotations.

namespace berth::spec {

// Refuses an amount above one GPU that is not whole, and one that is finer than Berth counts.
// The error gives the cause alone.
[[nodiscard]] Status check_gpu_amount(Quantity gpus);

// Turns gpu-fraction into a container's request, and gives the bytes of gpu-memory, or zero. An
// error names the annotation.
[[nodiscard]] Result<Amount> read_gpu_annotations(const StringMap& annotations, core::PodSpec& pod);

// For a pod whose resources are settled, and whose key has its request.
[[nodiscard]] Status check_gpu_part(const core::PodSpec& pod, const SchedulingKey& key);

// Gives one container the part that a run has, whichever way its job asked for it.
void give_gpu_part(core::PodSpec& pod, const StringMap& annotations, const SchedulingKey& run_key);

}  // namespace berth::spec
