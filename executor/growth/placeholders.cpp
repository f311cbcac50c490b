#include "executor/growth/placeholders.h"

#include <fmt/ranges.h>

#include "model/quantity.h"
#include "spec/documents/names.h"

namespace berth::executor {
namespace {

std::string json_of_labels(const Labels& labels) {
  std::vector<std::string> fields;
  for (const auto& [key, value] : labels) {
    fields.push_back(kube::json_string(key) + ":" + kube::json_string(value));
  }
  return fmt::format("{{{}}}", fmt::join(fields, ","));
}

std::string json_of_resources(const ResourceList& node, bool asks_for_gpus) {
  Labels requests;
  for (const auto& [name, amount] : node) {
    if (name == resource::pods || (name == resource::gpu && !asks_for_gpus)) continue;
    requests.emplace(name, format_amount(name, amount));
  }
  const std::string amounts = json_of_labels(requests);
  return fmt::format(R"({{"requests":{0},"limits":{0}}})", amounts);
}

std::string json_of_tolerations(const std::vector<Taint>& taints) {
  std::vector<std::string> tolerations;
  tolerations.reserve(taints.size());
  for (const Taint& taint : taints) {
    tolerations.push_back(json_of_labels({{"key", taint.key},
                                          {"value", taint.value},
                                          {"effect", std::string(spelling_of(taint.effect))}}));
  }
  return fmt::format("[{}]", fmt::join(tolerations, ","));
}

}  // namespace

// The anti-affinity keeps Karpenter from giving several one large node. The deadline frees a node
// whose executor never comes back.
Placeholders::Placeholders(const GrowthSettings& settings, const NodeTemplate& kind,
                           const std::string& executor, bool asks_for_gpus)
    : provisioning_class_(settings.provisioning_class),
      labels_(json_of_labels(
          {{placeholder_owner_label, executor}, {node_template_label, kind.node.name}})),
      spec_(fmt::format(
          R"({{"priorityClassName":{},"nodeSelector":{},"tolerations":{},)"
          R"("affinity":{{"podAntiAffinity":{{"requiredDuringSchedulingIgnoredDuringExecution":)"
          R"([{{"topologyKey":"{}","labelSelector":{{"matchLabels":{}}}}}]}}}},)"
          R"("activeDeadlineSeconds":{},"terminationGracePeriodSeconds":0,)"
          R"("automountServiceAccountToken":false,"enableServiceLinks":false,)"
          R"("securityContext":{{"runAsNonRoot":true,"runAsUser":65535,)"
          R"("seccompProfile":{{"type":"RuntimeDefault"}}}},)"
          R"("containers":[{{"name":"placeholder","image":{},"resources":{},"securityContext":)"
          R"({{"allowPrivilegeEscalation":false,"capabilities":{{"drop":["ALL"]}}}}}}]}})",
          kube::json_string(settings.priority_class), json_of_labels(kind.node.labels),
          json_of_tolerations(kind.node.taints), spec::label::hostname, labels_,
          std::chrono::ceil<std::chrono::seconds>(2 * kind.timeout).count(),
          kube::json_string(settings.image),
          json_of_resources(kind.node.allocatable, asks_for_gpus))),
      prefix_(fmt::format("berth-{}-{:08x}-", kind.node.name,
                          static_cast<std::uint32_t>(std::hash<std::string>()(spec_)))) {}

std::string Placeholders::pod(const std::string& name) const {
  return fmt::format(
      R"({{"apiVersion":"v1","kind":"Pod","metadata":{{"name":{},"labels":{},"annotations":{}}},)"
      R"("spec":{}}})",
      kube::json_string(name), labels_,
      json_of_labels(Labels(node_keeping_annotations.begin(), node_keeping_annotations.end())),
      spec_);
}

std::string Placeholders::pod_template(const std::string& name) const {
  return fmt::format(
      R"({{"apiVersion":"v1","kind":"PodTemplate","metadata":{{"name":{0},"labels":{1}}},)"
      R"("template":{{"metadata":{{"labels":{1}}},"spec":{2}}}}})",
      kube::json_string(name), labels_, spec_);
}

std::string Placeholders::request(const std::string& name, std::uint32_t new_nodes,
                                  std::uint32_t pods) const {
  return fmt::format(R"({{"apiVersion":"{0}","kind":"ProvisioningRequest",)"
                     R"("metadata":{{"name":{1},"labels":{2},"annotations":{{"{3}":"{4}"}}}},)"
                     R"("spec":{{"provisioningClassName":{5},)"
                     R"("podSets":[{{"count":{6},"podTemplateRef":{{"name":{1}}}}}]}}}})",
                     provisioning_requests.api_version, kube::json_string(name), labels_,
                     new_nodes_annotation, new_nodes, kube::json_string(provisioning_class_), pods);
}

}  // namespace berth::executor
