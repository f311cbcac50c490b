#pragma once

#include <span>
#include <string>
#include <string_view>

#include <google/protobuf/timestamp.pb.h>

#include "armada/executor_api.pb.h"
#include "berth/v1/queues.pb.h"
#include "model/node.h"
#include "model/queue.h"
#include "spec/configuration/config.h"

// Wire messages as model values. An error names the field.

namespace berth::spec {

using QuantityMap =
    google::protobuf::Map<std::string, k8s::io::apimachinery::pkg::api::resource::Quantity>;

[[nodiscard]] Result<ResourceList> to_resources(const QuantityMap& quantities);
void set_quantities(QuantityMap& quantities, const ResourceList& resources);

[[nodiscard]] Time to_time(const google::protobuf::Timestamp& timestamp);
[[nodiscard]] google::protobuf::Timestamp to_timestamp(Time time);

struct ReportedNode {
  NodeShape shape;
  NodeCondition condition;
};

// The pool is the node's `pool`, else its pool label, else `fallback_pool`, else "default".
// Taints that mirror a cordon or a passing condition make the node unschedulable instead.
[[nodiscard]] Result<ReportedNode> to_node(const executorapi::NodeInfo& node,
                                           std::string_view fallback_pool);

// Validates the definition: names, weight, caps, permissions, and references to classes and
// pools. `known_resources` are those that nodes report, beyond the configured ones.
[[nodiscard]] Status validate_queue(const v1::QueueDefinition& queue, const Config& config,
                                    std::span<const std::string> known_resources);
// Requires a definition that was valid when it was stored.
[[nodiscard]] QueueSpec to_queue(const v1::QueueDefinition& queue);

[[nodiscard]] Result<RetryPolicy> to_retry_policy(const api::RetryPolicy& policy);

[[nodiscard]] Result<RuntimeClass> to_runtime_class(const k8s::io::api::core::v1::PodSpec& adds);

}  // namespace berth::spec
