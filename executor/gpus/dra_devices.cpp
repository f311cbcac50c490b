#include "executor/gpus/dra_devices.h"

#include <algorithm>

namespace berth::executor {

DraDevices::Device DraDevices::read_device(kube::Value given) const {
  // A name without a domain has the driver's.
  const auto entry = [&](const char* map, const std::string& name) {
    const kube::Value plain = given[map][name];
    return plain.exists() ? plain : given[map][driver_ + "/" + name];
  };
  const std::string_view type = entry("attributes", "type")["string"].text();
  const Amount bytes =
      parse_amount(resource::memory, entry("capacity", "memory")["value"].text()).value_or(0);
  Device device{.gpu = {.name = kube::text_of(given["name"]), .memory_mib = bytes >> 20},
                .is_whole_gpu = type.empty() || type == "gpu"};
  for (const kube::Value taint : given["taints"]) {
    const std::string_view effect = taint["effect"].text();
    if (effect == "NoSchedule" || effect == "NoExecute") device.gpu.is_healthy = false;
  }
  for (const kube::Value counters : given["consumesCounters"]) {
    device.counter_sets.emplace_back(counters["counterSet"].text());
  }
  return device;
}

void DraDevices::slice_changed(kube::Value slice, Nodes& changed) {
  const kube::Value spec = slice["spec"];
  const std::string node = kube::text_of(spec["nodeName"]);
  if (spec["driver"].text() != driver_ || node.empty()) return;
  Slice read{.pool = kube::text_of(spec["pool"]["name"]),
             .generation = kube::integer_of(spec["pool"]["generation"])};
  for (const kube::Value device : spec["devices"]) read.devices.push_back(read_device(device));
  // Kubernetes lets neither the driver, the pool nor the node of a slice change.
  const std::string uid = kube::metadata_of(slice, "uid");
  node_of_slice_[uid] = node;
  node_of_pool_[read.pool] = node;
  slices_[node][uid] = std::move(read);
  changed.insert(node);
}

void DraDevices::slice_removed(const std::string& uid, Nodes& changed) {
  const auto node = node_of_slice_.extract(uid);
  if (!node) return;
  auto& on_node = slices_.at(node.mapped());
  const std::string pool = on_node.extract(uid).mapped().pool;
  if (std::ranges::none_of(on_node, [&](const auto& other) { return other.second.pool == pool; })) {
    node_of_pool_.erase(pool);
  }
  if (on_node.empty()) slices_.erase(node.mapped());
  changed.insert(node.mapped());
}

void DraDevices::foreign_claim_changed(kube::Value claim, Nodes& changed) {
  const std::string uid = kube::metadata_of(claim, "uid");
  foreign_claim_removed(uid, changed);
  std::vector<DeviceId> devices;
  for (const kube::Value result : claim["status"]["allocation"]["devices"]["results"]) {
    // Access for monitoring keeps nobody out.
    if (result["driver"].text() != driver_ || result["adminAccess"].text() == "true") continue;
    devices.emplace_back(result["pool"].text(), result["device"].text());
  }
  if (devices.empty()) return;
  count(devices, 1, changed);
  foreign_claims_[uid] = std::move(devices);
}

void DraDevices::foreign_claim_removed(const std::string& uid, Nodes& changed) {
  if (const auto claim = foreign_claims_.extract(uid)) count(claim.mapped(), -1, changed);
}

void DraDevices::count(const std::vector<DeviceId>& devices, int sign, Nodes& changed) {
  for (const DeviceId& device : devices) {
    const int holders = foreign_holders_[device] += sign;
    if (holders == 0) foreign_holders_.erase(device);
    const auto node = node_of_pool_.find(device.first);
    if (node != node_of_pool_.end()) changed.insert(node->second);
  }
}

// A driver replaces a pool's slices one by one, and only those of the newest generation count.
std::vector<const DraDevices::Slice*> DraDevices::current_slices(const std::string& node) const {
  const auto on_node = slices_.find(node);
  if (on_node == slices_.end()) return {};
  std::map<std::string_view, std::int64_t> newest;
  for (const auto& [uid, slice] : on_node->second) {
    newest[slice.pool] = std::max(newest[slice.pool], slice.generation);
  }
  std::vector<const Slice*> current;
  for (const auto& [uid, slice] : on_node->second) {
    if (slice.generation == newest[slice.pool]) current.push_back(&slice);
  }
  return current;
}

NodeGpus DraDevices::of_node(const std::string& node) const {
  const std::vector<const Slice*> slices = current_slices(node);
  const auto is_foreign = [&](const Slice& slice, const Device& device) {
    return foreign_holders_.contains(DeviceId(slice.pool, device.gpu.name));
  };
  std::set<std::pair<std::string, std::string>> foreign_counters;
  for (const Slice* slice : slices) {
    for (const Device& device : slice->devices) {
      if (device.is_whole_gpu || !is_foreign(*slice, device)) continue;
      for (const std::string& set : device.counter_sets) foreign_counters.emplace(slice->pool, set);
    }
  }
  NodeGpus gpus{.source = GpuSource::dra};
  for (const Slice* slice : slices) {
    for (const Device& device : slice->devices) {
      if (!device.is_whole_gpu) continue;
      Gpu gpu = device.gpu;
      gpu.is_foreign = is_foreign(*slice, device) ||
                       std::ranges::any_of(device.counter_sets, [&](const std::string& set) {
                         return foreign_counters.contains({slice->pool, set});
                       });
      gpus.add(std::move(gpu));
    }
  }
  return gpus;
}

}  // namespace berth::executor
