#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/constraints.h"
#include "model/resources.h"
#include "model/time.h"

namespace berth::spec {

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

// What a submitted job must look like, and what it gets by default.
struct SubmissionConfig {
  // Empty allows every class that scheduling knows.
  ByName<bool> allowed_priority_classes;
  std::uint32_t max_pod_spec_bytes = 65'535;
  std::uint32_t max_gang_size = 10'000;
  std::uint64_t max_queued_jobs_per_queue = 10'000'000;

  // The request and the limit of a container that gives neither.
  ResourceList default_limits{{resource::cpu, 1000}, {resource::memory, Amount{1} << 30}};
  std::vector<Toleration> default_tolerations{
      {.key = "armadaproject.io/armada", .value = "true", .effect = TaintEffect::no_schedule}};
  ByName<std::vector<Toleration>> tolerations_by_class{
      {"armada-default",
       {{.key = "armadaproject.io/pc-armada-default",
         .value = "true",
         .effect = TaintEffect::no_schedule}}},
      {"armada-preemptible",
       {{.key = "armadaproject.io/pc-armada-preemptible",
         .value = "true",
         .effect = TaintEffect::no_schedule}}}};
  ByName<std::vector<Toleration>> tolerations_by_resource{
      {"nvidia.com/gpu",
       {{.key = "armadaproject.io/gpu", .value = "true", .effect = TaintEffect::no_schedule},
        // As the admission plugin ExtendedResourceToleration adds it, on GKE for one.
        {.key = "nvidia.com/gpu", .any_value = true, .effect = TaintEffect::no_schedule}}}};
  std::vector<std::string> restricted_toleration_keys;

  Duration default_grace_period = std::chrono::seconds(30);
  Duration min_grace_period = std::chrono::seconds(1);
  Duration max_grace_period = std::chrono::minutes(5);
  // Zero gives no deadline.
  Duration default_deadline = std::chrono::hours(72);
  ByName<Duration> deadline_by_resource{{"nvidia.com/gpu", std::chrono::hours(336)}};

  std::string default_uniformity_label;
  bool add_gang_id_label = false;
  bool allow_custom_service_names = false;
  // For the names that the controller of a JobSet, a PyTorchJob or a Volcano Job would give.
  bool allow_headless_services = true;

  // For `berth run` and sbatch scripts. Where the amounts for each GPU are unset, the nodes decide.
  std::string default_image;
  std::optional<Amount> cpu_per_gpu;
  std::optional<Amount> memory_per_gpu;
  std::optional<Amount> shared_memory_per_gpu;

  // Armada's strict rules.
  bool require_namespace = false;
  bool require_requests_and_limits = false;
  bool refuse_preferred_affinity = false;
  bool require_fractional_init_cpu = false;
  ResourceList min_container_request;
  // The most that a limit may be, as a multiple of its request.
  ByName<double> max_oversubscription;

  // No key sets this. It skips the rules that depend on a site, for checks made far from one.
  bool for_any_site = false;
};

}  // namespace berth::spec
