#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "berth/v1/executors.pb.h"

// The server names a node's GPUs by index, and says only who is to share with whom. Which real
// device an index stands for is settled by its first holder, and lasts until its last has ended.

namespace berth::executor {

// A pod's holding, from which an executor that restarts learns who has what.
constexpr const char* gpus_annotation = "berth/gpus";

struct GpuHolding {
  std::string node;
  // In thousandths. Zero for whole GPUs.
  std::uint32_t part = 0;
  // Of the GPU that it has a part of.
  std::optional<std::uint32_t> index;
  // Set if the device is a ResourceClaim, which only its own namespace can use.
  std::string name_space;
  // UUIDs, the name of a claim, or names as CUDA takes them.
  std::vector<std::string> devices;
};

// Without devices, which are yet to be chosen.
[[nodiscard]] GpuHolding holding_of(const v1::RunLease& lease);

[[nodiscard]] std::string to_annotation(const GpuHolding& holding);
// Text that cannot be read gives no devices.
[[nodiscard]] GpuHolding read_holding(std::string_view annotation, std::string node);

// The runs that have GPUs now.
class GpuHolders {
 public:
  // Does nothing for a holding without devices, or a run that has one.
  void add(const std::string& run_id, GpuHolding holding);
  std::optional<GpuHolding> remove(const std::string& run_id);

  // The device of the runs that `arriving` is to share with. Empty if it is the first.
  [[nodiscard]] std::vector<std::string> shared_with(const GpuHolding& arriving) const;
  [[nodiscard]] std::size_t count(const std::string& node, const std::string& device) const;

 private:
  // By node, and then by run.
  absl::flat_hash_map<std::string, std::map<std::string, GpuHolding>> holdings_;
  absl::flat_hash_map<std::string, std::string> node_of_run_;
};

}  // namespace berth::executor
