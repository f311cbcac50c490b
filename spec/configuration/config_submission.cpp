#include <algorithm>

#include "spec/configuration/config_parts.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

using TolerationsByName = ByName<std::vector<Toleration>>;

Toleration read_default_toleration(const Section& entry) {
  Toleration toleration;
  std::string op;
  read_label_key(entry, "key", toleration.key);
  entry.read("value", toleration.value);
  entry.read("operator", op);
  read_taint_effect(entry, toleration.effect);
  refuse_if_on(entry, "tolerationSeconds", "default tolerations that expire");
  toleration.any_value = op == "Exists";
  if (!toleration.any_value && !op.empty() && op != "Equal") {
    entry.refuse("operator", fmt::format("{} is not an operator; give Equal or Exists", quote(op)));
  } else if (toleration.any_value && !toleration.value.empty()) {
    entry.refuse("value", "the operator Exists takes no value; remove one of the two");
  } else if (!toleration.any_value && toleration.key.empty()) {
    entry.refuse("key", "is required unless the operator is Exists");
  }
  return toleration;
}

void read_default_tolerations(const Section& section, std::string_view key,
                              std::vector<Toleration>& tolerations) {
  if (section.has(key)) tolerations.clear();
  for (const Section& entry : section.list(key)) {
    tolerations.push_back(read_default_toleration(entry));
  }
}

void read_tolerations_by_name(const Section& section, std::string_view key, const KnownNames& known,
                              TolerationsByName& by_name) {
  for (const Section& map : section.one_or_list(key)) {
    for (const std::string& name : map.keys()) read_default_tolerations(map, name, by_name[name]);
    known.check_keys(map);
  }
}

// As in Armada, a map adds to its default. Bounds apply to each value.
template <typename T, typename... Bounds>
void add_named_values(const Section& section, std::string_view key, const KnownNames& known,
                      ByName<T>& values, Bounds... bounds) {
  ByName<T> given;
  section.read(key, given, bounds...);
  for (const auto& [name, value] : given) values[name] = value;
  known.check_keys(section.section(key));
}

void add_named_amounts(const Section& section, std::string_view key, const KnownNames& resources,
                       ResourceList& amounts) {
  ResourceList given;
  section.read(key, given);
  const Section map = section.section(key);
  for (const std::string& name : map.keys()) amounts.set(name, given.get(name));
  resources.check_keys(map);
}

// Armada has this key in both sections, and gives jobs the submission's.
void read_default_class(const Section& root, const Section& section, SchedulingConfig& scheduling) {
  constexpr std::string_view key = "defaultPriorityClassName";
  std::string name;
  if (!section.read(key, name)) return;
  KnownNames::classes(scheduling).check(section, key, name);
  if (name != scheduling.default_priority_class) {
    root.section("scheduling").ignore(key, "submission.defaultPriorityClassName overrules it");
  }
  scheduling.default_priority_class = std::move(name);
}

void read_allowed_classes(const Section& section, Config& config) {
  constexpr std::string_view key = "allowedPriorityClassNames";
  ByName<bool>& allowed = config.submission.allowed_priority_classes;
  if (section.has(key)) {
    for (const auto& built_in : SchedulingConfig().priority_classes) allowed[built_in.first] = true;
  }
  add_named_values(section, key, KnownNames::classes(config.scheduling), allowed);
}

void read_grace_periods(const Section& section, SubmissionConfig& config) {
  section.read("minTerminationGracePeriod", config.min_grace_period);
  section.read("maxTerminationGracePeriod", config.max_grace_period);
  const bool has_default =
      section.read("defaultTerminationGracePeriod", config.default_grace_period);
  const std::string least = format_duration(config.min_grace_period);
  const std::string most = format_duration(config.max_grace_period);
  if (config.min_grace_period > config.max_grace_period) {
    section.refuse(
        "maxTerminationGracePeriod",
        fmt::format("{} is below minTerminationGracePeriod; give at least {}", most, least));
    return;
  }
  const Duration within =
      std::clamp(config.default_grace_period, config.min_grace_period, config.max_grace_period);
  if (has_default && within != config.default_grace_period) {
    section.refuse("defaultTerminationGracePeriod",
                   fmt::format("is outside the allowed range; give from {} to {}", least, most));
  }
  config.default_grace_period = within;
}

void read_gpu_defaults(const Section& section, SubmissionConfig& config) {
  const auto read = [&](std::string_view key, std::string_view name, std::optional<Amount>& field) {
    std::string text;
    if (!section.read(key, text)) return;
    const Result<Amount> amount = parse_typed_amount(name, text);
    if (!amount) return section.refuse(key, amount.error().message);
    field = *amount;
  };
  read("cpu", resource::cpu, config.cpu_per_gpu);
  read("memory", resource::memory, config.memory_per_gpu);
  read("sharedMemory", resource::memory, config.shared_memory_per_gpu);
}

void read_strict_rules(const Section& section, const KnownNames& resources,
                       SubmissionConfig& config) {
  section.read("requireNamespace", config.require_namespace);
  section.read("requireRequestsAndLimits", config.require_requests_and_limits);
  section.read("refusePreferredAffinity", config.refuse_preferred_affinity);
  section.read("assertInitContainersRequestFractionalCpu", config.require_fractional_init_cpu);
  add_named_amounts(section, "minJobResources", resources, config.min_container_request);
  add_named_values(section, "maxOversubscriptionByResourceRequest", resources,
                   config.max_oversubscription, 1.0);
}

}  // namespace

void read_submission_config(const Section& root, Config& config) {
  const Section section = root.section("submission");
  const KnownNames resources = KnownNames::resources(config.scheduling);
  SubmissionConfig& submission = config.submission;

  read_default_class(root, section, config.scheduling);
  read_allowed_classes(section, config);
  section.read("maxPodSpecSizeBytes", submission.max_pod_spec_bytes, 1);
  section.read("maxGangSize", submission.max_gang_size, 1);
  section.read("maxQueuedJobsPerQueue", submission.max_queued_jobs_per_queue, 1);

  add_named_amounts(section, "defaultJobLimits", resources, submission.default_limits);
  read_default_tolerations(section, "defaultJobTolerations", submission.default_tolerations);
  read_tolerations_by_name(section, "defaultJobTolerationsByPriorityClass",
                           KnownNames::classes(config.scheduling), submission.tolerations_by_class);
  read_tolerations_by_name(section, "defaultJobTolerationsByResourceRequest", resources,
                           submission.tolerations_by_resource);
  section.read("restrictedTolerationKeys", submission.restricted_toleration_keys);

  read_grace_periods(section, submission);
  section.read("defaultActiveDeadline", submission.default_deadline);
  add_named_values(section, "defaultActiveDeadlineByResourceRequest", resources,
                   submission.deadline_by_resource);

  read_label_key(section, "defaultGangNodeUniformityLabel", submission.default_uniformity_label);
  section.read("addGangIdLabel", submission.add_gang_id_label);
  section.read("allowCustomServiceNames", submission.allow_custom_service_names);
  section.read("allowHeadlessServices", submission.allow_headless_services);
  section.read("defaultImage", submission.default_image);
  read_gpu_defaults(section.section("defaultsPerGpu"), submission);
  read_strict_rules(section, resources, submission);
}

}  // namespace berth::spec
