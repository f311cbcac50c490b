#pragma once

#include <array>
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
constexpr const char* name = "berth/name";
constexpr const char* array = "berth/array";
constexpr const char* hold = "berth/hold";
// In the order of ConditionKind.
inline constexpr std::array dependencies{"berth/after", "berth/afterAny", "berth/afterFailure",
                                         "berth/afterSameIndex"};
constexpr const char* retries = "berth/retries";
constexpr const char* requeue_at_limit = "berth/requeueAtLimit";
constexpr const char* signal = "berth/signal";
// KAI's, for a part of a GPU.
constexpr const char* gpu_fraction = "gpu-fraction";
constexpr const char* gpu_memory = "gpu-memory";
// Kueue's.
constexpr const char* required_topology = "kueue.x-k8s.io/podset-required-topology";
constexpr const char* preferred_topology = "kueue.x-k8s.io/podset-preferred-topology";
constexpr const char* segment_topology = "kueue.x-k8s.io/podset-slice-required-topology";
constexpr const char* segment_size = "kueue.x-k8s.io/podset-slice-size";
constexpr const char* topology_wait = "berth/topologyWait";
// The rest of the key names a file, which the pod finds in `attached_files_folder`.
constexpr std::string_view file_prefix = "berth/file.";
// Set by the readers of manifests.
constexpr const char* headless_service = "berth/headlessService";
constexpr const char* hostname_prefix = "berth/hostnamePrefix";
constexpr const char* cannot_run = "berth/cannotRun";
constexpr const char* simulated_arrival = "berth/simulatedArrival";
constexpr const char* simulated_duration = "berth/simulatedDuration";
constexpr const char* simulated_exit_code = "berth/simulatedExitCode";
constexpr const char* simulated_owner = "berth/simulatedOwner";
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
// Set by a rerun that takes the place of this job or array.
constexpr const char* rerun_of = "berth/rerun-of";
// Set instead if it takes the place of only some of this array's failures.
constexpr const char* rerun_of_part = "berth/rerun-of-part";
// Set by `berth run -i`, whose job only waits for its client.
constexpr const char* session = "berth/session";
// Set in a lease.
constexpr const char* preemptible = "armada_preemptible";
// Set by the executor.
constexpr const char* job_id = "armada_job_id";
constexpr const char* run_id = "armada_job_run_id";
constexpr const char* queue = "armada_queue_id";
constexpr const char* pod_number = "armada_pod_number";
constexpr const char* pod_count = "armada_pod_count";
// Rank 0's run, which names this attempt of the gang.
constexpr const char* gang_run = "berth/gang-run";
// Kubernetes's, for the pods of an indexed Job. It is an annotation too.
constexpr const char* completion_index = "batch.kubernetes.io/job-completion-index";
}  // namespace label

constexpr std::string_view attached_files_folder = "/berth";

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
