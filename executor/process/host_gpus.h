#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "executor/gpus/holders.h"
#include "model/error.h"
#include "model/resources.h"

// This machine's GPUs, and which run sees which.

namespace berth::executor {

struct HostGpus {
  // Those that are offered, as CUDA names them.
  std::vector<std::string> devices;
  // The host has some, even if it offers none.
  bool has_any = false;
};

// Those in this process's CUDA_VISIBLE_DEVICES, or else all. `offered` overrides their number.
[[nodiscard]] Result<HostGpus> find_host_gpus(std::optional<Amount> offered);

// Of the smallest of `devices`, as nvidia-smi gives it. Zero if it cannot be learned.
[[nodiscard]] std::int64_t measure_gpu_memory_mib(const std::vector<std::string>& devices);

// Gives each run the GPUs of its lease, through CUDA_VISIBLE_DEVICES.
class GpuAssigner {
 public:
  GpuAssigner() = default;
  explicit GpuAssigner(HostGpus gpus) : gpus_(std::move(gpus)) {}

  // Puts the variable first among the container's, so that the job's own setting wins. A run that
  // asks for no GPU sees none. Does nothing on a host without GPUs.
  void assign(v1::RunLease& lease);
  // For a lease that an earlier process assigned.
  void adopt(const v1::RunLease& lease);
  void release(const std::string& run_id) { holders_.remove(run_id); }

 private:
  [[nodiscard]] std::vector<std::string> choose(const v1::RunLease& lease) const;

  HostGpus gpus_;
  GpuHolders holders_;
};

}  // namespace berth::executor
