#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "spec/wire/pod_request.h"

namespace berth::executor {

// What hands out a node's GPUs.
enum class GpuSource : std::uint8_t { device_plugin, dra, hami };

struct Gpu {
  std::string name;
  // Zero if it is not known.
  std::int64_t memory_mib = 0;
  bool is_healthy = true;
  // A pod or a claim that is not ours has some of it.
  bool is_foreign = false;
};

struct NodeGpus {
  GpuSource source = GpuSource::device_plugin;
  v1::GpuSharing sharing = v1::GPU_SHARING_NONE;
  // A device plugin gives only a number, so none are listed for it.
  std::vector<Gpu> devices;
  // Of the smallest. Zero if it is not known.
  std::int64_t memory_mib = 0;
  // The node lacks `gpu_memory_label`, and is reported with that figure there.
  bool adds_memory_label = false;

  void add(Gpu gpu);
  // The healthy ones that are not ours to give.
  [[nodiscard]] Amount foreign_use() const;
};

// Replaces what the node itself says of its GPUs. Unhealthy ones count as out of order.
void show_gpus(const NodeGpus& gpus, executorapi::NodeInfo& node);

// For a pod that is pinned to a node whose label we have added: Berth has judged what it asks of
// that label, and kube-scheduler would find none.
void waive_memory_label(spec::core::PodSpec& pod);

}  // namespace berth::executor
