#include "spec/jobs/pod.h"

#include <algorithm>
#include <limits>

#include <absl/container/flat_hash_set.h>

#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/jobs/gpu_parts.h"
#include "spec/jobs/job_network.h"
#include "spec/jobs/pod_resources.h"
#include "spec/wire/pod_constraints.h"

namespace berth::spec {
namespace {

std::int64_t seconds_rounded_up(Duration duration) {
  return std::chrono::ceil<std::chrono::seconds>(duration).count();
}

// Names and ports are unique across a pod's containers, init containers included.
class ContainerChecker {
 public:
  explicit ContainerChecker(const core::PodSpec& pod)
      : is_alone_(pod.containers_size() + pod.initcontainers_size() == 1) {}

  Status check(const core::Container& container) {
    BERTH_TRY(check_dns_label("name", container.name()));
    if (!is_alone_ && !names_.insert(container.name()).second) {
      return invalid("name: another container is also called {}; rename one", container.name());
    }
    if (container.image().empty()) return invalid("image: is missing; name a container image");
    const std::string& policy = container.restartpolicy();
    if (!policy.empty() && policy != "Always" && policy != "OnFailure" && policy != "Never") {
      return unknown_name("restartPolicy", "policy", policy,
                          std::vector<std::string>{"Always", "OnFailure", "Never"});
    }
    return check_each("ports", container.ports(), [&](const auto& port) { return claim(port); });
  }

 private:
  Status claim(const core::ContainerPort& port) {
    if (port.containerport() < 1 || port.containerport() > 65'535) {
      return invalid("containerPort: give a number from 1 to 65535");
    }
    if (ports_.emplace(port.containerport(), protocol_of(port)).second) return {};
    return invalid("containerPort: the pod already has port {} for {}; declare it once",
                   port.containerport(), protocol_of(port));
  }

  bool is_alone_;
  absl::flat_hash_set<std::string_view> names_;
  absl::flat_hash_set<std::pair<std::int32_t, std::string_view>> ports_;
};

Status check_containers(const core::PodSpec& pod) {
  if (pod.containers().empty()) return invalid("containers: is empty; give at least one container");
  ContainerChecker checker(pod);
  const auto check = [&](const core::Container& container) { return checker.check(container); };
  BERTH_TRY(check_each("containers", pod.containers(), check));
  return check_each("initContainers", pod.initcontainers(), check);
}

Status check_pod_fields(const core::PodSpec& pod, const Config& config) {
  if (!pod.nodename().empty()) {
    return invalid("nodeName: would skip every check of the node; use nodeSelector: {{{}: {}}}",
                   config.node_id_label, quote(pod.nodename()));
  }
  constexpr std::int64_t longest = std::numeric_limits<std::int32_t>::max();
  if (pod.has_activedeadlineseconds() &&
      (pod.activedeadlineseconds() < 1 || pod.activedeadlineseconds() > longest)) {
    return invalid("activeDeadlineSeconds: give a number from 1 to {}, or leave it out", longest);
  }
  if (pod.terminationgraceperiodseconds() < 0) {
    return invalid("terminationGracePeriodSeconds: is negative; give zero or more");
  }
  const std::string& policy = pod.preemptionpolicy();
  if (!policy.empty() && policy != "Never" && policy != "PreemptLowerPriority") {
    return unknown_name("preemptionPolicy", "policy", policy,
                        std::vector<std::string>{"Never", "PreemptLowerPriority"});
  }
  if (!pod.runtimeclassname().empty() && !is_dns_subdomain(pod.runtimeclassname())) {
    return invalid(
        "runtimeClassName: {} is no RuntimeClass's name; give lower-case letters, digits, dashes "
        "and dots",
        quote(pod.runtimeclassname()));
  }
  return {};
}

Status check_priority_class(const std::string& name, const Config& config) {
  const auto usable = [&](const std::string& candidate) {
    const auto& allowed = config.submission.allowed_priority_classes;
    const auto entry = allowed.find(candidate);
    return config.scheduling.priority_classes.contains(candidate) &&
           (allowed.empty() || (entry != allowed.end() && entry->second));
  };
  if (name.empty() || usable(name)) return {};
  std::vector<std::string> known;
  for (const auto& [candidate, settings] : config.scheduling.priority_classes) {
    if (usable(candidate)) known.push_back(candidate);
  }
  return unknown_name("priorityClassName", "class for jobs here", name, known);
}

Status check_toleration_allowed(const core::Toleration& toleration, const SubmissionConfig& rules) {
  for (const std::string& restricted : rules.restricted_toleration_keys) {
    // A toleration without a key tolerates every taint.
    if (!toleration.key().empty() && toleration.key() != restricted) continue;
    return invalid("key: this site does not let jobs tolerate {}; remove the toleration",
                   restricted);
  }
  return {};
}

Status check_site_pod_rules(const core::PodSpec& pod, const Config& config) {
  const SubmissionConfig& rules = config.submission;
  BERTH_TRY(check_priority_class(pod.priorityclassname(), config));
  const std::int64_t grace = pod.terminationgraceperiodseconds();
  const std::int64_t least = seconds_rounded_up(rules.min_grace_period);
  const std::int64_t most = seconds_rounded_up(rules.max_grace_period);
  if (grace != 0 && (grace < least || grace > most)) {
    return invalid("terminationGracePeriodSeconds: {} is out of this site's range; give {} to {}",
                   grace, least, most);
  }
  if (rules.refuse_preferred_affinity &&
      !pod.affinity().nodeaffinity().preferredduringschedulingignoredduringexecution().empty()) {
    return invalid(
        "affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution: this site refuses "
        "preferences; remove them, or make them required");
  }
  return check_each("tolerations", pod.tolerations(),
                    [&](const auto& each) { return check_toleration_allowed(each, rules); });
}

bool asks_for(const SchedulingKey& key, std::string_view name) {
  return key.request.get(name) > 0 || (key.gpu_memory > 0 && name == resource::gpu);
}

void add_default_tolerations(core::PodSpec& pod, const SubmissionConfig& rules,
                             SchedulingKey& key) {
  const auto add = [&](const std::vector<Toleration>& tolerations) {
    for (const Toleration& toleration : tolerations) {
      // A spec that was copied from an earlier job has them already.
      if (std::ranges::find(key.tolerations, toleration) != key.tolerations.end()) continue;
      key.tolerations.push_back(toleration);
      append_toleration(pod, toleration);
    }
  };
  add(rules.default_tolerations);
  if (const auto entry = rules.tolerations_by_class.find(key.priority_class);
      entry != rules.tolerations_by_class.end()) {
    add(entry->second);
  }
  for (const auto& [name, tolerations] : rules.tolerations_by_resource) {
    if (asks_for(key, name)) add(tolerations);
  }
}

Duration default_deadline_for(const SchedulingKey& key, const SubmissionConfig& rules) {
  Duration longest{0};
  for (const auto& [name, deadline] : rules.deadline_by_resource) {
    if (asks_for(key, name)) longest = std::max(longest, deadline);
  }
  return longest > Duration(0) ? longest : rules.default_deadline;
}

void add_default_times(core::PodSpec& pod, const SchedulingKey& key,
                       const SubmissionConfig& rules) {
  if (!pod.has_terminationgraceperiodseconds()) {
    pod.set_terminationgraceperiodseconds(seconds_rounded_up(rules.default_grace_period));
  }
  // Zero makes Kubernetes forget the pod before its containers have stopped.
  if (pod.terminationgraceperiodseconds() == 0) {
    pod.set_terminationgraceperiodseconds(seconds_rounded_up(rules.min_grace_period));
  }
  if (pod.has_activedeadlineseconds()) return;
  const std::int64_t deadline = seconds_rounded_up(default_deadline_for(key, rules));
  if (deadline == 0) return;
  pod.set_activedeadlineseconds(
      std::min<std::int64_t>(deadline, std::numeric_limits<std::int32_t>::max()));
}

}  // namespace

Status prepare_pod(core::PodSpec& pod, const Config& config, SchedulingKey& key) {
  BERTH_TRY(check_containers(pod));
  BERTH_TRY(check_pod_fields(pod, config));
  BERTH_TRY(read_constraints(pod, key));
  if (!config.submission.for_any_site) {
    BERTH_TRY(check_site_pod_rules(pod, config));
  }
  BERTH_ASSIGN(key.request, settle_resources(pod, config));
  BERTH_TRY(check_gpu_part(pod, key));

  if (pod.priorityclassname().empty()) {
    pod.set_priorityclassname(config.scheduling.default_priority_class);
  }
  key.priority_class = pod.priorityclassname();
  key.never_preempts = pod.preemptionpolicy() == "Never";
  key.runtime_class = pod.runtimeclassname();
  key.states_overhead = !key.runtime_class.empty() && !pod.overhead().empty();
  add_default_tolerations(pod, config.submission, key);
  add_default_times(pod, key, config.submission);
  return {};
}

}  // namespace berth::spec
