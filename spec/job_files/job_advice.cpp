#include "spec/job_files/job_advice.h"

#include <algorithm>
#include <set>

#include "armada/submit.pb.h"
#include "model/resources.h"
#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/wire/message_shape.h"
#include "spec/wire/pod_request.h"

namespace berth::spec {
namespace {

constexpr std::string_view unevaluated =
    "goes to the pod, but Berth does not evaluate it when it picks the node, so the pod may not "
    "start there";

constexpr std::string_view required_rules = "requiredDuringSchedulingIgnoredDuringExecution";

template <typename Message>
const std::vector<std::string>& keys_of_message() {
  static const std::vector<std::string>& keys = shape_of(*Message::descriptor()).keys;
  return keys;
}

// Where a key that is unknown among `known` does belong, if one level away.
std::string_view proper_place(std::string_view key, std::span<const std::string> known) {
  const auto& job = keys_of_message<api::JobSubmitRequestItem>();
  const auto& pod = keys_of_message<core::PodSpec>();
  const auto& container = keys_of_message<core::Container>();
  const auto is_at = [&](const auto& keys) { return known.data() == keys.data(); };
  const auto fits = [&](const auto& keys) { return std::ranges::find(keys, key) != keys.end(); };
  if ((is_at(job) || is_at(container)) && fits(pod)) return "under podSpec";
  if (is_at(pod) && fits(container)) return "in an item of containers";
  if (is_at(pod) && fits(job)) return "beside podSpec";
  if (is_at(container) && (key == "requests" || key == "limits")) return "under resources";
  if (is_at(keys_of_message<core::ResourceRequirements>()) &&
      (key == resource::cpu || key == resource::memory || key == resource::gpu)) {
    return "under requests or limits";
  }
  return {};
}

std::optional<std::string> meant_resource(std::string_view name) {
  static const std::vector<std::string> usual{"cpu", "memory", "ephemeral-storage",
                                              "nvidia.com/gpu"};
  if (std::ranges::find(usual, name) != usual.end()) return std::nullopt;
  if (name == "gpu" || name == "gpus" || name == "nvidia.com/gpus") return usual.back();
  // Other vendors' devices have names that are close to NVIDIA's.
  return name.find('/') == std::string_view::npos ? nearest(name, usual) : std::nullopt;
}

std::optional<std::string> word_annotation_slip(std::string_view key) {
  using namespace annotation;
  static const std::vector<std::string> meaningful{gang_id,
                                                   gang_cardinality,
                                                   gang_uniformity_label,
                                                   fail_fast,
                                                   price_band,
                                                   external_job_uri,
                                                   pool,
                                                   pools,
                                                   clusters,
                                                   requeue_if_preempted,
                                                   simulated_arrival,
                                                   simulated_duration,
                                                   simulated_exit_code,
                                                   simulated_output,
                                                   simulated_owner,
                                                   local_directory,
                                                   annotation::name,
                                                   array,
                                                   hold,
                                                   dependencies[0],
                                                   dependencies[1],
                                                   dependencies[2],
                                                   dependencies[3],
                                                   retries,
                                                   requeue_at_limit,
                                                   annotation::signal,
                                                   headless_service,
                                                   hostname_prefix,
                                                   topology_wait};
  static const std::vector<std::string> borrowed{gpu_fraction,      gpu_memory,
                                                 required_topology, preferred_topology,
                                                 segment_topology,  segment_size};
  if (std::ranges::count(meaningful, key) > 0 || std::ranges::count(borrowed, key) > 0 ||
      key.starts_with(file_prefix)) {
    return std::nullopt;
  }
  const bool may_be_borrowed =
      key.starts_with("gpu") ||
      (key.starts_with("kueue.x-k8s.io/podset-") &&
       key.find("constrain") == std::string_view::npos && !key.ends_with("-group-name"));
  if (const auto meant = may_be_borrowed ? nearest(key, borrowed) : std::nullopt) {
    return fmt::format("means nothing to Berth; did you mean {}?", *meant);
  }
  const std::size_t slash = key.find('/');
  const std::string_view prefix = slash == std::string_view::npos ? "" : key.substr(0, slash);
  const std::string_view name = key.substr(slash + 1);
  const bool is_like_berths =
      nearest(prefix.substr(0, prefix.find('.')), std::vector<std::string>{"berth"}).has_value();
  // Sites have annotations of their own under Armada's prefix, and under none.
  const bool is_like_armadas = equal_ignoring_case(prefix.substr(0, 6), "armada");
  for (const std::string& known : meaningful) {
    if (known == pool) continue;
    const bool is_armadas = known.starts_with("armada");
    const std::array own_name{known.substr(known.find('/') + 1)};
    const bool has_its_name = equal_ignoring_case(name, own_name[0]);
    const bool is_near = is_like_berths || (is_like_armadas && (is_armadas || has_its_name));
    if (is_near ? nearest(name, own_name).has_value()
                : prefix.empty() && is_armadas && has_its_name) {
      return fmt::format("means nothing to Berth; did you mean {}?", known);
    }
  }
  if (!equal_ignoring_case(prefix, "berth")) return std::nullopt;
  return "means nothing to Berth, which keeps the prefix berth/ for its own annotations";
}

}  // namespace

void JobAdviser::skip(Value unknown, std::span<const std::string> known) {
  if (const std::string_view place = proper_place(unknown.key(), known); !place.empty()) {
    warnings.remark(unknown, fmt::format("unknown key here; it belongs {}", place));
  } else {
    warnings.add(unknown, known);
  }
}

void JobAdviser::review(Value job) {
  if (const Value id = job["clientId"];
      !id.text().empty() && !client_ids_.insert(id.text()).second) {
    notes.remark(id, "an earlier job has the same client id, so the two are one job");
  }
  if (const Value labels = job["requiredNodeLabels"]; !labels.empty()) {
    notes.remark(labels, "has no effect, as in Armada; use podSpec.nodeSelector");
  }
  review_annotations(job["annotations"]);
  const Value pods = job["podSpecs"];
  const Value pod = pods.empty() ? job["podSpec"] : *pods.begin();
  review_pod(pod);
  review_anti_affinity(pod, job["annotations"][annotation::gang_id].exists());
  review_restart_policy(pod);
  if (!job["services"].empty() || !job["ingress"].empty()) review_network(job, pod);
}

void JobAdviser::review_annotations(Value annotations) {
  for (const Value entry : annotations) {
    if (const auto slip = word_annotation_slip(entry.key())) warnings.remark(entry, *slip);
  }
  if (const Value size = annotations[annotation::gang_cardinality];
      size.exists() && !annotations[annotation::gang_id].exists()) {
    warnings.remark(size, fmt::format("makes no gang without {}", annotation::gang_id));
  }
}

void JobAdviser::review_pod(Value pod) {
  const Value affinity = pod["affinity"];
  constexpr std::string_view preferred = "preferredDuringSchedulingIgnoredDuringExecution";
  for (const Value rule : {affinity["podAffinity"][required_rules],
                           pod["topologySpreadConstraints"], pod["resourceClaims"]}) {
    if (!rule.empty()) notes.remark(rule, unevaluated);
  }
  for (const Value kind : {affinity["podAffinity"], affinity["podAntiAffinity"]}) {
    if (const Value wish = kind[preferred]; !wish.empty()) {
      notes.remark(wish, "goes to the pod, but has no effect, since Berth picks the node");
    }
  }
  for (const Value containers : {pod["containers"], pod["initContainers"]}) {
    for (const Value container : containers) review_container(container);
  }
}

void JobAdviser::review_anti_affinity(Value pod, bool is_in_gang) {
  const Value terms = pod["affinity"]["podAntiAffinity"][required_rules];
  for (const Value term : terms) {
    if (is_in_gang && term["topologyKey"].text() == label::hostname) continue;
    notes.remark(terms, unevaluated);
    return;
  }
}

void JobAdviser::review_restart_policy(Value pod) {
  if (const Value policy = pod["restartPolicy"]; policy.is_scalar() && policy.text() != "Never") {
    notes.remark(policy, "becomes Never; to run a failed job again, use a retry policy");
  }
}

void JobAdviser::review_container(Value container) {
  for (const Value port : container["ports"]) {
    const Value number = port["hostPort"];
    if (number.is_scalar() && number.text() != "0") notes.remark(number, unevaluated);
  }
  const Value resources = container["resources"];
  for (const Value amounts : {resources["requests"], resources["limits"]}) {
    for (const Value amount : amounts) {
      if (const std::optional<std::string> meant = meant_resource(amount.key())) {
        warnings.remark(amount, fmt::format("no node has this resource; did you mean {}?", *meant));
      }
    }
  }
}

void JobAdviser::review_network(Value job, Value pod) {
  std::set<std::string_view> declared;
  for (const Value containers : {pod["containers"], pod["initContainers"]}) {
    for (const Value container : containers) {
      for (const Value port : container["ports"]) declared.insert(port["containerPort"].text());
    }
  }
  for (const Value objects : {job["services"], job["ingress"]}) {
    for (const Value object : objects) {
      for (const Value port : object["ports"]) {
        if (declared.contains(port.text())) continue;
        notes.remark(port, "is not exposed, since no container lists it as a containerPort");
      }
    }
  }
}

}  // namespace berth::spec
