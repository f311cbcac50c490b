#include "spec/wire/wire_values.h"

#include <algorithm>
#include <array>
#include <limits>

#include "model/text.h"
#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/wire/pod_constraints.h"

namespace berth::spec {
namespace {

// Kubernetes, its autoscalers and nodes' own agents set these for a while. They say "not now",
// never "not this job".
bool is_passing_taint(std::string_view key) {
  constexpr auto beginnings = std::to_array<std::string_view>(
      {"node.kubernetes.io/unschedulable", "node.kubernetes.io/not-ready",
       "node.kubernetes.io/unreachable", "node.kubernetes.io/memory-pressure",
       "node.kubernetes.io/disk-pressure", "node.kubernetes.io/pid-pressure",
       "node.kubernetes.io/network-unavailable", "node.kubernetes.io/out-of-service",
       "node.cloudprovider.kubernetes.io/", "readiness.k8s.io/", "ToBeDeletedByClusterAutoscaler",
       "startup-taint.cluster-autoscaler.kubernetes.io/",
       "status-taint.cluster-autoscaler.kubernetes.io/",
       "ignore-taint.cluster-autoscaler.kubernetes.io/", "karpenter.sh/disrupt",
       "karpenter.sh/unregistered", "cloud.google.com/impending-node-termination",
       "aws-node-termination-handler/"});
  // The spelling of Cilium and of several storage drivers.
  return key.ends_with("/agent-not-ready") ||
         std::ranges::any_of(beginnings,
                             [&](std::string_view each) { return key.starts_with(each); });
}

Result<ResourceList> resources_in(std::string_view field, const QuantityMap& quantities) {
  Result<ResourceList> resources = to_resources(quantities);
  if (!resources) return invalid("{}: {}", field, resources.error().message);
  return resources;
}

Result<ResourceList> foreign_use_of(const executorapi::NodeInfo& node) {
  ResourceTotals totals;
  for (const auto& [priority, use] : node.non_armada_allocated_resources()) {
    BERTH_ASSIGN(const ResourceList part,
                 resources_in("nonArmadaAllocatedResources", use.resources()));
    add_to(totals, part);
  }
  ResourceList use;
  for (const auto& [name, total] : totals) {
    if (total >= std::numeric_limits<Amount>::max()) {
      return invalid("nonArmadaAllocatedResources: the sum of {} is too large", printable(name));
    }
    use.set(name, static_cast<Amount>(total));
  }
  return use;
}

Status add_node_taint(const core::Taint& given, ReportedNode& node) {
  BERTH_ASSIGN(Taint taint, to_taint(given));
  if (!is_passing_taint(taint.key)) {
    node.shape.taints.push_back(std::move(taint));
  } else if (taint.effect != TaintEffect::prefer_no_schedule) {
    node.condition.unschedulable = true;
  }
  return {};
}

std::string_view pool_of_node(const executorapi::NodeInfo& node, const Labels& labels,
                              std::string_view fallback) {
  if (!node.pool().empty()) return node.pool();
  const auto label = labels.find(pool_label);
  if (label != labels.end() && !label->second.empty()) return label->second;
  return fallback.empty() ? default_pool : fallback;
}

}  // namespace

Result<ResourceList> to_resources(const QuantityMap& quantities) {
  ResourceList resources;
  for (const auto& [name, quantity] : quantities) {
    BERTH_TRY(check_plain_name("a resource's name", name, 317));
    const Result<Amount> amount = parse_amount(name, quantity.string());
    if (!amount) return invalid("{}: {}", printable(name), amount.error().message);
    resources.set(name, *amount);
  }
  return resources;
}

void set_quantities(QuantityMap& quantities, const ResourceList& resources) {
  for (const auto& [name, amount] : resources) {
    quantities[name].set_string(format_amount(name, amount));
  }
}

Time to_time(const google::protobuf::Timestamp& timestamp) {
  // The years 1970 to 9999. Go sends the year 1 for a time that is not set.
  const std::int64_t seconds = std::min<std::int64_t>(timestamp.seconds(), 253'402'300'799);
  if (seconds < 0) return {};
  const std::int32_t millis = std::clamp(timestamp.nanos() / 1'000'000, 0, 999);
  return Time(std::chrono::seconds(seconds) + Duration(millis));
}

google::protobuf::Timestamp to_timestamp(Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  google::protobuf::Timestamp timestamp;
  timestamp.set_seconds(seconds.time_since_epoch().count());
  timestamp.set_nanos(static_cast<std::int32_t>(std::chrono::nanoseconds(time - seconds).count()));
  return timestamp;
}

Result<RuntimeClass> to_runtime_class(const core::PodSpec& adds) {
  SchedulingKey constraints;
  BERTH_TRY(read_constraints(adds, constraints));
  BERTH_ASSIGN(ResourceList overhead, resources_in("overhead", adds.overhead()));
  return RuntimeClass{std::move(overhead), std::move(constraints.node_selector),
                      std::move(constraints.tolerations)};
}

Result<ReportedNode> to_node(const executorapi::NodeInfo& node, std::string_view fallback_pool) {
  ReportedNode reported{.shape = {.name = node.name()},
                        .condition = {.unschedulable = node.unschedulable()}};
  NodeShape& shape = reported.shape;
  BERTH_TRY(check_plain_name("name", shape.name));
  for (const auto& [key, value] : node.labels()) {
    if (!is_clean(key) || !is_clean(value)) {
      return invalid("labels{}: holds a NUL or invalid UTF-8; remove it", path_step(key));
    }
    shape.labels.emplace(key, value);
  }
  shape.pool = pool_of_node(node, shape.labels, fallback_pool);
  BERTH_TRY(check_plain_name("pool", shape.pool));
  BERTH_TRY(check_each("taints", node.taints(),
                       [&](const core::Taint& taint) { return add_node_taint(taint, reported); }));
  std::ranges::sort(shape.taints);
  BERTH_ASSIGN(shape.allocatable, resources_in("totalResources", node.total_resources()));
  BERTH_ASSIGN(reported.condition.foreign_use, foreign_use_of(node));
  // In a list of amounts zero is the same as absent, which for pods would mean no limit.
  if (shape.allocatable.get(resource::pods) == 0 &&
      node.total_resources().contains(std::string(resource::pods))) {
    reported.condition.unschedulable = true;
  }
  return reported;
}

}  // namespace berth::spec
