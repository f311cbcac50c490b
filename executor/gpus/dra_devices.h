#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "executor/gpus/node_gpus.h"
#include "kube/object.h"

namespace berth::executor {

// The GPUs that one DRA driver publishes in ResourceSlices, and which of them are allocated to
// claims that are not ours. Each change adds the nodes that it concerns to `changed`.
class DraDevices {
 public:
  using Nodes = std::set<std::string>;

  explicit DraDevices(std::string driver) : driver_(std::move(driver)) {}

  void slice_changed(kube::Value slice, Nodes& changed);
  void slice_removed(const std::string& uid, Nodes& changed);
  void foreign_claim_changed(kube::Value claim, Nodes& changed);
  void foreign_claim_removed(const std::string& uid, Nodes& changed);

  [[nodiscard]] NodeGpus of_node(const std::string& node) const;

 private:
  struct Device {
    Gpu gpu;
    // As opposed to a MIG slice, or a GPU for a virtual machine.
    bool is_whole_gpu = false;
    // Devices that draw on one set of counters are cut from one GPU.
    std::vector<std::string> counter_sets;
  };
  struct Slice {
    std::string pool;
    std::int64_t generation = 0;
    std::vector<Device> devices;
  };
  // A pool, and a device's name in it.
  using DeviceId = std::pair<std::string, std::string>;

  [[nodiscard]] Device read_device(kube::Value given) const;
  [[nodiscard]] std::vector<const Slice*> current_slices(const std::string& node) const;
  void count(const std::vector<DeviceId>& devices, int sign, Nodes& changed);

  std::string driver_;
  // By node, and then by UID.
  absl::flat_hash_map<std::string, std::map<std::string, Slice>> slices_;
  absl::flat_hash_map<std::string, std::string> node_of_slice_;
  absl::flat_hash_map<std::string, std::string> node_of_pool_;
  // By UID.
  absl::flat_hash_map<std::string, std::vector<DeviceId>> foreign_claims_;
  absl::flat_hash_map<DeviceId, int> foreign_holders_;
};

}  // namespace berth::executor
