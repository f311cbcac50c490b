#include "executor/gpus/pod_gpus.h"

namespace berth::executor {
namespace {

std::int64_t devices_for(Amount gpus) { return gpus / one_gpu + (gpus % one_gpu > 0 ? 1 : 0); }

std::int64_t devices_for(const spec::core::ResourceRequirements& resources) {
  for (const auto* amounts : {&resources.requests(), &resources.limits()}) {
    const auto gpus = amounts->find(std::string(resource::gpu));
    if (gpus == amounts->end()) continue;
    return devices_for(parse_amount(resource::gpu, gpus->second.string()).value_or(0));
  }
  return 0;
}

}  // namespace

std::vector<GpuContainer> gpu_containers(spec::core::PodSpec& pod) {
  std::vector<GpuContainer> found;
  const auto add = [&](spec::core::Container& container, bool is_init) {
    const std::int64_t count = devices_for(container.resources());
    if (count > 0) found.push_back({&container, count, is_init});
  };
  for (auto& container : *pod.mutable_initcontainers())
    add(container, !spec::is_sidecar(container));
  for (auto& container : *pod.mutable_containers()) add(container, false);
  return found;
}

std::int64_t count_gpus(const spec::core::PodSpec& pod) {
  return devices_for(spec::effective_request(pod).value_or(ResourceList()).get(resource::gpu));
}

}  // namespace berth::executor
