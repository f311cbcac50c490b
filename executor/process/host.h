#pragma once

#include "berth/v1/executors.pb.h"
#include "executor/executor.h"
#include "executor/process/host_gpus.h"

// This machine as a node.

namespace berth::executor {

struct Host {
  executorapi::NodeInfo node;
  HostGpus gpus;
};

[[nodiscard]] Result<Host> describe_host(const ProcessOptions& options);

}  // namespace berth::executor
