#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "executor/gpus/holders.h"
#include "executor/kubernetes/options.h"
#include "k8s/meta.pb.h"
#include "kube/object.h"

// The Kubernetes objects of a run.

namespace berth::executor {

using ObjectMeta = k8s::io::apimachinery::pkg::apis::meta::v1::ObjectMeta;
using NetworkObject = armadaevents::KubernetesObject;

// Its value is the executor's name. Nothing without it is ours to touch.
constexpr const char* executor_label = "berth/executor";

struct PodManifest {
  std::string run_id;
  std::string node;
  kube::Impersonation submitter;
  ObjectMeta metadata;
  k8s::io::api::core::v1::PodSpec spec;
  std::vector<NetworkObject> network;
  GpuHolding gpus;
  // The ResourceClaim that it names, if any, as JSON.
  std::string claim;
  // Why it cannot be created after all.
  std::string obstacle;
};

// `hostname_of` gives a node's label kubernetes.io/hostname, which need not be its name.
[[nodiscard]] std::vector<PodManifest> make_manifests(
    std::vector<v1::RunLease> leases, const KubeOptions& options,
    const std::function<std::string(const std::string&)>& hostname_of);

[[nodiscard]] std::string pod_json(const PodManifest& pod);
// Without `pod_uid`, the object has no owner.
[[nodiscard]] std::string network_json(const NetworkObject& object, std::string_view pod_name = {},
                                       std::string_view pod_uid = {});
[[nodiscard]] const kube::Resource& resource_of(const NetworkObject& object);

// Reads `network_annotation`.
[[nodiscard]] std::vector<NetworkObject> read_network(std::string_view annotation);
// Adds the host at which each port's ingress is reached.
void add_addresses(std::span<const NetworkObject> network, v1::RunReport& report);

}  // namespace berth::executor
