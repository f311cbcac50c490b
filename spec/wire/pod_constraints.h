#pragma once

#include <set>
#include <span>
#include <string_view>

#include "model/scheduling_key.h"
#include "spec/wire/pod_request.h"

// Selectors, affinity, taints and tolerations, between Kubernetes's spelling and the model's.

namespace berth::spec {

// Terms of preferred node affinity in one pod. Each is tested on every type of node.
constexpr int most_preferred_terms = 32;

// Sets the key's selector, affinity, preferences and tolerations. Refuses what Kubernetes would
// refuse.
[[nodiscard]] Status read_constraints(const core::PodSpec& pod, SchedulingKey& key);

// Each has its values in order.
[[nodiscard]] Result<std::set<Expression>> to_expressions(
    const k8s::io::apimachinery::pkg::apis::meta::v1::LabelSelector& selector);

[[nodiscard]] Result<Taint> to_taint(const core::Taint& taint);
// As kubectl does: key=value:NoSchedule.
[[nodiscard]] std::string format_taint(const Taint& taint);

void append_toleration(core::PodSpec& pod, const Toleration& toleration);

}  // namespace berth::spec
