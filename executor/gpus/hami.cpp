#include "executor/gpus/hami.h"

#include <algorithm>
#include <set>

#include <absl/strings/str_split.h>

#include "executor/gpus/pod_gpus.h"
#include "model/text.h"

namespace berth::executor {
namespace {

constexpr const char* hami_register_annotation = "hami.io/node-nvidia-register";
constexpr const char* hami_cordon_annotation = "hami.io/device-cordon";
constexpr const char* hami_allocation_annotation = "hami.io/vgpu-devices-allocated";
constexpr const char* hami_percentage = "nvidia.com/gpumem-percentage";
constexpr const char* hami_mebibytes = "nvidia.com/gpumem";

struct HamiDevice {
  std::string uuid;
  std::string memory;
  std::string health;
  std::string mode;
};

Result<std::vector<HamiDevice>> read_hami_json(const std::string& text) {
  const Result<kube::Object> list = kube::Object::parse(text);
  if (!list) return invalid("annotations[{}]: is not valid JSON", hami_register_annotation);
  std::vector<HamiDevice> devices;
  for (const kube::Value device : list->root()) {
    devices.push_back({kube::text_of(device["id"]), kube::text_of(device["devmem"]),
                       kube::text_of(device["health"]), kube::text_of(device["mode"])});
  }
  return devices;
}

// Older releases write UUID,SPLITS,MIB,CORES,MODEL,NUMA,HEALTHY[,INDEX,MODE]: for each device.
Result<std::vector<HamiDevice>> read_hami_fields(const std::string& text) {
  std::vector<HamiDevice> devices;
  for (const std::string& entry : split_list(text, ':')) {
    const std::vector<std::string> fields = absl::StrSplit(entry, ',');
    if (fields.size() != 7 && fields.size() != 9) {
      return invalid("annotations[{}]: a device has {} fields, not 7 or 9",
                     hami_register_annotation, fields.size());
    }
    devices.push_back({fields[0], fields[2], fields[6], fields.size() == 9 ? fields[8] : ""});
  }
  return devices;
}

}  // namespace

Result<std::optional<NodeGpus>> read_hami_node(kube::Value node) {
  const std::string text = kube::annotation_of(node, hami_register_annotation);
  BERTH_ASSIGN(std::vector<HamiDevice> devices,
               text.starts_with('[') ? read_hami_json(text) : read_hami_fields(text));
  if (devices.empty()) return std::nullopt;
  const std::vector<std::string> cordoned =
      split_list(kube::annotation_of(node, hami_cordon_annotation));
  // The annotation outlasts HAMi's device plugin.
  const bool is_served =
      parse_amount(resource::gpu, node["status"]["allocatable"][resource::gpu].text()).value_or(0) >
      0;
  NodeGpus gpus{.source = GpuSource::hami, .sharing = v1::GPU_SHARING_ANY};
  for (HamiDevice& device : devices) {
    if (device.uuid.empty()) {
      return invalid("annotations[{}]: a device has no id", hami_register_annotation);
    }
    // There HAMi rounds a part up to a MIG profile, so parts that add up to one GPU may not fit.
    if (device.mode == "mig") gpus.sharing = v1::GPU_SHARING_NONE;
    const bool is_healthy =
        is_served && device.health == "true" && std::ranges::count(cordoned, device.uuid) == 0;
    gpus.add(
        {std::move(device.uuid), to_number<std::int32_t>(device.memory).value_or(0), is_healthy});
  }
  return gpus;
}

// UUID,VENDOR,MIB,CORES: for each device, and a semicolon after each container.
std::vector<std::string> read_hami_pod(kube::Value pod) {
  std::set<std::string> uuids;
  for (const std::string& container :
       split_list(kube::annotation_of(pod, hami_allocation_annotation), ';')) {
    for (const std::string& device : split_list(container, ':')) {
      // A MIG slice has its place on the GPU in brackets.
      std::string uuid = device.substr(0, device.find_first_of(",["));
      if (!uuid.empty()) uuids.insert(std::move(uuid));
    }
  }
  return {uuids.begin(), uuids.end()};
}

void ask_hami(spec::core::PodSpec& pod, std::uint32_t part, std::int64_t memory_mib) {
  for (const GpuContainer& user : gpu_containers(pod)) {
    const auto ask = [&](std::string_view name, std::int64_t amount) {
      spec::core::ResourceRequirements& resources = *user.container->mutable_resources();
      for (auto* amounts : {resources.mutable_requests(), resources.mutable_limits()}) {
        // To HAMi, zero means no limit.
        (*amounts)[std::string(name)].set_string(std::to_string(std::max<std::int64_t>(amount, 1)));
      }
    };
    ask(resource::gpu, user.count);
    // Both round down, so that sharers never ask for more than the device has.
    ask(hami_percentage, part == 0 ? 100 : part / 10);
    // HAMi goes by this one if it has both. A job with 12.5% might not fit in 12%.
    if (part % 10 != 0 && memory_mib > 0) ask(hami_mebibytes, memory_mib * part / one_gpu);
  }
}

}  // namespace berth::executor
