#pragma once

#include <map>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "executor/executor.h"

// This machine as a node.

namespace berth::executor {

// Gives each run GPUs of its own, through CUDA_VISIBLE_DEVICES.
class GpuAssigner {
 public:
  GpuAssigner() = default;
  // Device names as CUDA takes them.
  explicit GpuAssigner(std::vector<std::string> devices) : devices_(std::move(devices)) {}

  // Puts the variable first among the container's, so that the job's own setting wins. A run that
  // asks for no GPU sees none. Does nothing on a host without GPUs.
  void assign(v1::RunLease& lease);
  // For a lease that an earlier process assigned.
  void adopt(const v1::RunLease& lease);
  void release(const std::string& run_id) { held_.erase(run_id); }

 private:
  std::vector<std::string> devices_;
  std::map<std::string, std::vector<std::string>> held_;
};

struct Host {
  executorapi::NodeInfo node;
  std::vector<std::string> gpus;
};

[[nodiscard]] Host describe_host(const ProcessOptions& options);

}  // namespace berth::executor
