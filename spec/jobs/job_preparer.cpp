#include "spec/jobs/job_preparer.h"

#include <cmath>

#include "model/past_run.h"
#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/jobs/gpu_parts.h"
#include "spec/jobs/job_metadata.h"
#include "spec/jobs/job_network.h"
#include "spec/jobs/job_topology.h"
#include "spec/jobs/pod.h"

namespace berth::spec {
namespace {

constexpr std::size_t longest_client_id = 100;
// Postgres indexes it.
constexpr std::size_t longest_external_uri = 1024;

// Returns the name that the item gave its pod, for messages.
Result<std::string_view> move_pod_into_place(api::JobSubmitRequestItem& item) {
  if (item.pod_specs().empty()) {
    if (!item.has_pod_spec()) return invalid("podSpec: is missing; give the job a pod");
    return "podSpec";
  }
  if (item.has_pod_spec()) return invalid("podSpecs: the job also has a podSpec; keep one");
  if (item.pod_specs_size() > 1) {
    return invalid("podSpecs: a job has one pod, not {}; make each a job, and the jobs a gang",
                   item.pod_specs_size());
  }
  item.mutable_pod_spec()->Swap(item.mutable_pod_specs(0));
  item.clear_pod_specs();
  return "podSpecs[0]";
}

Status check_pod_size(std::string_view field, const core::PodSpec& pod,
                      const SubmissionConfig& rules) {
  if (rules.for_any_site) return {};
  const std::size_t bytes = pod.ByteSizeLong();
  if (bytes <= rules.max_pod_spec_bytes) return {};
  return invalid(
      "{}: has {} bytes, above this site's limit of {}; move long scripts or data into the image "
      "or a ConfigMap",
      field, bytes, rules.max_pod_spec_bytes);
}

Status check_item_fields(const api::JobSubmitRequestItem& item) {
  if (std::isnan(item.priority())) return invalid("priority: is not a number; give 0 or more");
  if (!item.client_id().empty()) {
    BERTH_TRY(check_plain_name("clientId", item.client_id(), longest_client_id));
  }
  if (!item.external_job_uri().empty()) {
    BERTH_TRY(check_plain_name("externalJobUri", item.external_job_uri(), longest_external_uri));
  }
  return {};
}

}  // namespace

Result<JobTraits> JobPreparer::prepare(api::JobSubmitRequestItem& item, std::size_t encoded_bytes) {
  const SubmissionConfig& rules = config_.submission;
  BERTH_ASSIGN(const std::string_view pod_field, move_pod_into_place(item));
  // Another encoder's bytes grow a few times at most when we write them again.
  if (encoded_bytes > rules.max_pod_spec_bytes / 16) {
    BERTH_TRY(check_pod_size(pod_field, item.pod_spec(), rules));
  }
  BERTH_TRY(settle_namespace(item));
  BERTH_ASSIGN(JobAnnotations meaning, prepare_metadata(item, rules));
  BERTH_TRY(check_item_fields(item));
  BERTH_TRY(prepare_network(item, rules));

  SchedulingKey key{.pod_namespace = item.namespace_(),
                    .pools = std::move(meaning.pools),
                    .clusters = std::move(meaning.clusters)};
  if (meaning.mentions_gpus) {
    BERTH_ASSIGN(key.gpu_memory,
                 read_gpu_annotations(item.annotations(), *item.mutable_pod_spec()));
  }
  if (meaning.mentions_topology) {
    const std::uint32_t members = meaning.gang ? meaning.gang->cardinality : 1;
    BERTH_ASSIGN(key.topology, read_topology(item.annotations(), members, config_));
  }
  BERTH_TRY(inside(pod_field, prepare_pod(*item.mutable_pod_spec(), config_, key)));
  BERTH_TRY(check_lease_additions(item, rules));
  ties_ = std::move(meaning.ties);

  JobTraits traits{
      .key = intern(std::move(key)),
      .priority = to_priority(item.priority()),
      .deadline_seconds = static_cast<std::uint32_t>(item.pod_spec().activedeadlineseconds()),
      .fail_fast = meaning.fail_fast,
      .requeue_if_preempted = meaning.requeue_if_preempted,
      .extras = meaning.extras,
      .name_stem = name_stem(ties_.name),
      .is_unlabelled = item.labels().empty()};
  if (meaning.gang) {
    BERTH_ASSIGN(GangSoFar* const joined, join_gang(std::move(*meaning.gang), traits.key));
    const auto& classes = config_.scheduling.priority_classes;
    const auto own_class = classes.find(traits.key->priority_class);
    const bool is_preemptible = own_class != classes.end() && own_class->second.preemptible;
    BERTH_TRY(inside(pod_field, joined->spreading.add(item, is_preemptible)));
    joined->places.push_back(prepared_);
    traits.gang = joined->gang;
  }
  ++prepared_;
  return traits;
}

Status JobPreparer::spread_gangs(std::span<JobTraits> jobs, std::string_view queue) {
  for (const auto& [id, each] : gangs_) {
    auto spreadings = inside("podSpec", each.spreading.settle(queue, each.gang->cardinality));
    if (!spreadings) return within("jobs", each.places.front(), std::move(spreadings.error()));
    for (std::size_t member = 0; member < spreadings->size(); ++member) {
      KeyPtr& kept = jobs[each.places[member]].key;
      SchedulingKey key = *kept;
      key.spreading = std::move((*spreadings)[member]);
      kept = intern(std::move(key));
    }
  }
  return {};
}

Status JobPreparer::settle_namespace(api::JobSubmitRequestItem& item) const {
  if (!item.namespace_().empty()) return check_dns_label("namespace", item.namespace_());
  if (default_namespace_.empty() && config_.submission.require_namespace) {
    return invalid("namespace: is missing, and this site needs one; name a Kubernetes namespace");
  }
  item.set_namespace_(std::string(default_namespace_.empty() ? "default" : default_namespace_));
  return {};
}

Result<JobPreparer::GangSoFar*> JobPreparer::join_gang(GangSpec gang, const KeyPtr& key) {
  const auto [entry, is_new] = gangs_.try_emplace(gang.id);
  GangSoFar& first = entry->second;
  if (is_new) {
    first = {std::make_shared<const GangSpec>(std::move(gang)), key};
    return &first;
  }
  const auto differs = [&](std::string_view field, const auto& own, const auto& expected) {
    return invalid("{}: is {}, but the earlier jobs of gang {} have {}; make them agree", field,
                   own, quote(gang.id), expected);
  };
  if (gang.cardinality != first.gang->cardinality) {
    return differs("annotations" + path_step(annotation::gang_cardinality), gang.cardinality,
                   first.gang->cardinality);
  }
  if (gang.uniformity_label != first.gang->uniformity_label) {
    return differs("annotations" + path_step(annotation::gang_uniformity_label),
                   quote(gang.uniformity_label), quote(first.gang->uniformity_label));
  }
  // Only a site knows which class a job without one gets, and what a level's short name means.
  if (config_.submission.for_any_site) return &first;
  if (key->priority_class != first.first_key->priority_class) {
    return differs("podSpec.priorityClassName", quote(key->priority_class),
                   quote(first.first_key->priority_class));
  }
  BERTH_TRY(check_same_topology(key->topology, first.first_key->topology, gang.id));
  return &first;
}

KeyPtr JobPreparer::intern(SchedulingKey key) {
  normalize(key);
  // Neighbours are usually alike, and comparing is cheaper than hashing.
  if (last_key_ && *last_key_ == key) return last_key_;
  const auto found = keys_.find(key);
  last_key_ = found != keys_.end()
                  ? *found
                  : *keys_.insert(std::make_shared<const SchedulingKey>(std::move(key))).first;
  return last_key_;
}

}  // namespace berth::spec
