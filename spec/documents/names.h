#pragma once

#include <string>
#include <string_view>

#include "model/ids.h"

// The names of annotations, labels and variables that carry meaning, and Kubernetes's name rules.

namespace berth::spec {

namespace annotation {
// Set by users.
constexpr const char* gang_id = "armadaproject.io/gangId";
constexpr const char* gang_cardinality = "armadaproject.io/gangCardinality";
constexpr const char* gang_uniformity_label = "armadaproject.io/gangNodeUniformityLabel";
constexpr const char* fail_fast = "armadaproject.io/failFast";
constexpr const char* price_band = "armadaproject.io/priceBand";
constexpr const char* external_job_uri = "armadaproject.io/externalJobUri";
constexpr const char* pools = "berth/pools";
constexpr const char* clusters = "berth/clusters";
constexpr const char* requeue_if_preempted = "berth/requeueIfPreempted";
constexpr const char* simulated_arrival = "berth/simulatedArrival";
constexpr const char* simulated_duration = "berth/simulatedDuration";
constexpr const char* simulated_exit_code = "berth/simulatedExitCode";
constexpr const char* simulated_output = "berth/simulatedOutput";
// Set by `berth run`, for the process backend.
constexpr const char* local_directory = "berth/local-directory";

// Set in a lease. The executor turns the uniformity ones into variables of the same names.
constexpr const char* pool = "armadaproject.io/pool";
constexpr const char* uniformity_name = "ARMADA_GANG_NODE_UNIFORMITY_LABEL_NAME";
constexpr const char* uniformity_value = "ARMADA_GANG_NODE_UNIFORMITY_LABEL_VALUE";

// Set by the executor.
constexpr const char* job_set = "armada_jobset_id";
constexpr const char* owner = "armada_owner";
}  // namespace annotation

namespace label {
constexpr const char* hostname = "kubernetes.io/hostname";
// Set in a lease.
constexpr const char* preemptible = "armada_preemptible";
// Set by the executor.
constexpr const char* job_id = "armada_job_id";
constexpr const char* run_id = "armada_job_run_id";
constexpr const char* queue = "armada_queue_id";
constexpr const char* pod_number = "armada_pod_number";
constexpr const char* pod_count = "armada_pod_count";
}  // namespace label

// Every attempt's pod has this name, because Armada's executor and Airflow assume it.
[[nodiscard]] inline std::string pod_name(std::string_view job_id) {
  return "armada-" + std::string(job_id) + "-0";
}

// At most 63 lower-case letters, digits and inner dashes: namespaces and containers.
[[nodiscard]] bool is_dns_label(std::string_view text);
// Such parts with dots between, at most 253 characters.
[[nodiscard]] bool is_dns_subdomain(std::string_view text);
// Empty, or at most 63 letters, digits and inner dashes, underscores and dots.
[[nodiscard]] bool is_label_value(std::string_view text);
// A non-empty label value, after an optional subdomain and slash: label keys and resource names.
[[nodiscard]] bool is_qualified_name(std::string_view text);

}  // namespace berth::spec
