#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "executor/backend.h"
#include "executor/gpus/node_gpus.h"
#include "executor/growth/settings.h"
#include "kube/access.h"

namespace berth::executor {

// For the backends `kubernetes` and `appwrapper`. docs/executors.md explains each.
struct KubeOptions {
  kube::Access access;
  // The executor's. It marks the pods that are ours.
  std::string name;
  // Empty allows all.
  std::vector<std::string> namespaces;
  bool impersonate = false;
  bool adopt_armada_pods = false;
  std::size_t max_requests = 32;

  Duration pending_timeout = std::chrono::minutes(10);
  Duration image_pull_timeout = std::chrono::seconds(90);
  // Counts from the end of a pod's grace period.
  Duration terminating_timeout = std::chrono::minutes(1);
  Duration finished_pod_ttl = std::chrono::minutes(5);

  std::string ingress_host_suffix = "svc";
  std::string ingress_certificate_suffix = "ingress-tls-certificate";

  // DRA or HAMi, if GPUs are to be shared.
  std::optional<GpuSource> gpu_sharing;
  std::string dra_driver = "gpu.nvidia.com";
  std::string dra_device_class = "gpu.nvidia.com";

  GrowthSettings growth;

  Duration sample_interval = std::chrono::seconds(15);
  std::vector<std::string> dcgm_urls;
  // Where the exporter's pods are.
  std::string dcgm_namespace;
  std::string dcgm_selector;
};

[[nodiscard]] std::unique_ptr<Backend> make_kubernetes_backend(KubeOptions options);
[[nodiscard]] std::unique_ptr<Backend> make_appwrapper_backend(KubeOptions options);

}  // namespace berth::executor
