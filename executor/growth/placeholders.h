#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "executor/growth/settings.h"
#include "kube/object.h"

// The objects that show an autoscaler our demand.

namespace berth::executor {

// Their values are the names of the executor and of the template.
constexpr const char* placeholder_owner_label = "berth/placeholder-for";
constexpr const char* node_template_label = "berth/node-template";
// On a ProvisioningRequest: how many new nodes it is for.
constexpr const char* new_nodes_annotation = "berth/new-nodes";

// They keep Cluster Autoscaler and Karpenter from taking a pod's node away.
constexpr std::array<std::pair<const char*, const char*>, 2> node_keeping_annotations{
    {{"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"},
     {"karpenter.sh/do-not-disrupt", "true"}}};

constexpr kube::Resource provisioning_requests{"autoscaling.x-k8s.io/v1", "provisioningrequests"};
constexpr kube::Resource pod_templates{"v1", "podtemplates"};

// Writes them for one template. A placeholder asks for all of a node.
class Placeholders {
 public:
  // GPUs that DRA or HAMi provide are not asked for: the labels alone select such nodes.
  Placeholders(const GrowthSettings& settings, const NodeTemplate& kind,
               const std::string& executor, bool asks_for_gpus);

  // Every object's name starts with it. It changes with the template.
  [[nodiscard]] const std::string& prefix() const { return prefix_; }

  [[nodiscard]] std::string pod(const std::string& name) const;
  [[nodiscard]] std::string pod_template(const std::string& name) const;
  // It refers to the PodTemplate of the same name.
  [[nodiscard]] std::string request(const std::string& name, std::uint32_t new_nodes,
                                    std::uint32_t pods) const;

 private:
  std::string provisioning_class_;
  // JSON.
  std::string labels_;
  std::string spec_;
  std::string prefix_;
};

}  // namespace berth::executor
