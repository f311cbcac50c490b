#include "executor/gpus/dra_claims.h"

#include <fmt/ranges.h>

#include "executor/gpus/pod_gpus.h"

namespace berth::executor {
namespace {

// The claim's name within its pod.
constexpr const char* claim_in_pod = "berth-gpus";

}  // namespace

std::string ask_by_claim(spec::core::PodSpec& pod, const std::string& claim,
                         const std::string& device_class) {
  std::int64_t left = count_gpus(pod);
  std::vector<std::string> requests;
  const auto add_request = [&](std::int64_t count) {
    std::string name = fmt::format("gpus-{}", requests.size());
    requests.push_back(
        fmt::format(R"({{"name":"{}","exactly":{{"deviceClassName":{},"count":{}}}}})", name,
                    kube::json_string(device_class), count));
    left -= count;
    return name;
  };
  for (const GpuContainer& user : gpu_containers(pod)) {
    spec::core::ResourceRequirements& resources = *user.container->mutable_resources();
    resources.mutable_requests()->erase(std::string(resource::gpu));
    resources.mutable_limits()->erase(std::string(resource::gpu));
    spec::core::ResourceClaim& use = *resources.add_claims();
    use.set_name(claim_in_pod);
    // Without a request, a container gets all of the claim's devices.
    if (!user.is_init && user.count <= left) use.set_request(add_request(user.count));
  }
  if (left > 0) add_request(left);
  spec::core::PodResourceClaim& named = *pod.add_resourceclaims();
  named.set_name(claim_in_pod);
  named.set_resourceclaimname(claim);
  return fmt::format(R"({{"devices":{{"requests":[{}]}}}})", fmt::join(requests, ","));
}

}  // namespace berth::executor
