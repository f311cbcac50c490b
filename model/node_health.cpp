#include "model/node_health.h"

namespace berth {

// Faults that break jobs. Throttling, frequent restarts and planned events do not.
std::vector<std::string> usual_bad_conditions() {
  return {// node-problem-detector
          "KernelDeadlock", "ReadonlyFilesystem", "XfsShutdown", "CperHardwareErrorFatal",
          "ContainerRuntimeUnhealthy",
          // EKS
          "AcceleratedHardwareReady", "ContainerRuntimeReady", "KernelReady", "NetworkingReady",
          "StorageReady",
          // AKS
          "GPUMissing", "NVLinkStatusInactive", "XIDErrors", "IBLinkFlapping",
          // Nebius
          "NebiusGPUError",
          // NVSentinel
          "SysLogsXIDError", "SysLogsSXIDError", "SysLogsGPUFallenOff", "GpuNvlinkWatch",
          "GpuDriverWatch"};
}

}  // namespace berth
