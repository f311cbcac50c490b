#include "spec/job_files/manifests/workload.h"

#include <algorithm>

#include "model/text.h"
#include "os/clock.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/job_files/manifests/pod_sets.h"
#include "spec/jobs/job_metadata.h"
#include "spec/wire/proto_json.h"

namespace berth::spec {
namespace {

constexpr std::string_view kueue_queue = "kueue.x-k8s.io/queue-name";
constexpr std::string_view kueue_time_limit = "kueue.x-k8s.io/max-exec-time-seconds";

// On a pod these would call Kueue or a Job's controller to it.
bool is_for_a_controller(std::string_view label) {
  return label.starts_with("kueue.x-k8s.io/") || label.ends_with("controller-uid");
}

bool is_for_berth(std::string_view key) {
  return key.starts_with("berth/") || key.starts_with("armadaproject.io/");
}

// Those that are there already win.
template <typename Wanted>
Status copy_entries(Value from, StringMap& into, const Wanted& is_wanted) {
  if (!from.is_null()) BERTH_TRY(expect_kind(from, ValueKind::map));
  for (const Value entry : from) {
    if (!entry.is_null()) BERTH_TRY(expect_kind(entry, ValueKind::scalar));
    if (is_wanted(entry.key())) into.insert({std::string(entry.key()), std::string(entry.text())});
  }
  return {};
}

}  // namespace

Result<std::uint32_t> read_count(Value value, std::uint32_t otherwise, std::uint32_t most) {
  if (value.is_null()) return otherwise;
  BERTH_TRY(expect_kind(value, ValueKind::scalar));
  BERTH_ASSIGN(const Wide count, located(value, parse_integer(value.text(), 0, most)));
  return static_cast<std::uint32_t>(count);
}

Result<bool> read_switch(Value value, bool otherwise) {
  return value.is_null() ? otherwise : located(value, parse_bool(value.text()));
}

void Workload::Pod::give_dns_name(const std::string& host, const std::string& service) {
  item.mutable_pod_spec()->set_hostname(host);
  if (!service.empty()) item.mutable_pod_spec()->set_subdomain(service);
  annotate(annotation::headless_service, service.empty() ? host : service);
}

Workload::Workload(Value object, JobAdviser& adviser, std::size_t& bytes_left)
    : object_(object), adviser_(adviser), bytes_left_(bytes_left) {
  const Value metadata = object["metadata"];
  const std::string_view prefix = metadata["generateName"].text();
  name_ = metadata["name"].exists() ? metadata["name"].text()
                                    : prefix.substr(0, prefix.find_last_not_of('-') + 1);
  batch_ = {.job_set = {"default", name_}, .position = object.position(), .source = object};
  given_name_ = name_;
  // So that two copies can be live at once, each with its own gang id and DNS names.
  if (!metadata["name"].exists() && !name_.empty())
    name_ += fmt::format("-{:05x}", os::random_seed() >> 44U);
  honour_only(metadata,
              {"name", "generateName", "namespace", "labels", "annotations", "uid",
               "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"});
  for (const Value entries : {metadata["annotations"], metadata["labels"]}) {
    take_queue(entries[kueue_queue]);
    has_kueue_label_ |= entries[kueue_queue].exists();
  }
  review_kueue_keys(metadata, equal_ignoring_case(object["kind"].text(), "Pod"));
  honour_only(object, {"apiVersion", "kind", "metadata", "spec", "status"});
}

void Workload::review_kueue_keys(Value metadata, bool is_of_pod) {
  for (const Value entries : {metadata["labels"], metadata["annotations"]}) {
    for (const Value entry : entries) {
      const std::string_view key = entry.key();
      if (!is_of_pod && (key == annotation::gpu_fraction || key == annotation::gpu_memory)) {
        warn(entry, "is not honoured here; make it an annotation of the pod's template");
      }
      if (!key.starts_with("kueue.x-k8s.io/") || key == kueue_queue || key == kueue_time_limit ||
          key.ends_with("/pod-group-name") || key.ends_with("/pod-group-total-count")) {
        continue;
      }
      const bool is_for_pod_set = is_pod_set_annotation(key);
      if (is_for_pod_set && is_of_pod && entries.key() == "annotations") continue;
      warn(entry,
           key.ends_with("/priority-class")
               ? "is not honoured; name one of Berth's classes in the pod's priorityClassName"
           : is_for_pod_set ? "is not honoured here; make it an annotation of the pod's template"
                            : "is not honoured by Berth");
    }
  }
}

Result<Workload::Pod> Workload::read_pod(Value parent, Value holder) {
  if (!holder["spec"].is_map()) {
    return (holder.exists()   ? holder
            : parent.exists() ? parent
                              : object_)
        .error("has no pod; give it a {}", holder.exists() ? "spec with containers" : "template");
  }
  Pod pod{.source = holder["spec"]};
  core::PodSpec& pod_spec = *pod.item.mutable_pod_spec();
  BERTH_TRY(read_message(
      pod.source, pod_spec,
      [&](Value unknown, std::span<const std::string> known) { adviser_.skip(unknown, known); }));
  adviser_.review_pod(pod.source);
  if (!pod_spec.schedulername().empty() && pod_spec.schedulername() != "default-scheduler") {
    note(pod.source["schedulerName"], "is dropped, since Berth picks the node");
    pod_spec.clear_schedulername();
  }

  const Value own = holder["metadata"];
  const Value outer = object_["metadata"];
  const bool is_template = holder.index() != object_.index();
  if (is_template) {
    honour_only(holder, {"metadata", "spec"});
    review_kueue_keys(own, true);
  }
  for (const Value metadata : {own, outer}) {
    BERTH_TRY(copy_entries(metadata["labels"], *pod.item.mutable_labels(),
                           std::not_fn(is_for_a_controller)));
    if (is_template || metadata.index() == outer.index()) {
      adviser_.review_annotations(metadata["annotations"]);
    }
  }
  StringMap& annotations = *pod.item.mutable_annotations();
  BERTH_TRY(copy_entries(own["annotations"], annotations, [](std::string_view key) {
    return key != "kubectl.kubernetes.io/last-applied-configuration" && key != kueue_queue;
  }));
  BERTH_TRY(copy_entries(outer["annotations"], annotations, is_for_berth));
  pod.item.set_namespace_(std::string(outer["namespace"].text()));
  return pod;
}

Status Workload::add(Pod pod) {
  const std::size_t bytes = pod.item.ByteSizeLong() + 1000;
  if (bytes > bytes_left_) {
    return object_.error("the file's pods would take over 128Mi; split the file");
  }
  bytes_left_ -= bytes;
  batch_.pods.push_back(pod.source);
  batch_.items.Add(std::move(pod.item));
  return {};
}

void Workload::honour_only(Value map, std::initializer_list<std::string_view> keys) {
  for (const Value entry : map) {
    const auto is_it = [&](std::string_view key) { return equal_ignoring_case(key, entry.key()); };
    const bool says_nothing = entry.is_scalar() ? entry.text() == "false" : entry.empty();
    if (says_nothing || holds_anchors(entry.key()) || std::ranges::any_of(keys, is_it)) continue;
    const auto meant = nearest(entry.key(), std::vector<std::string>(keys.begin(), keys.end()));
    warn(entry, meant ? "is not honoured by Berth; did you mean " + *meant + "?"
                      : "is not honoured by Berth");
  }
}

Status Workload::take_time_limit(Value seconds) {
  if (seconds.is_null()) return {};
  BERTH_ASSIGN(const std::int64_t limit, read_count(seconds, 0, INT32_MAX));
  if (limit == 0) return seconds.error("is 0; give at least 1, or leave it out");
  time_limit_ = std::min(limit, time_limit_.value_or(limit));
  return {};
}

Status Workload::take_retries(Value count, std::uint32_t otherwise) {
  BERTH_ASSIGN(std::uint32_t retries, read_count(count, otherwise, INT32_MAX));
  if (retries > most_repeats) {
    note(count, fmt::format("becomes {}, the most that Berth allows", most_repeats));
    retries = most_repeats;
  }
  if (retries > 0) annotate(annotation::retries, std::to_string(retries));
  return {};
}

// Under Kueue every job is written as suspended, and Kueue lifts that.
Status Workload::take_suspension(Value flag) {
  BERTH_ASSIGN(const bool is_suspended, read_switch(flag, false));
  if (!is_suspended || has_kueue_label_) return {};
  note(flag, "holds the job until `berth release`");
  annotate(annotation::hold, "true");
  return {};
}

void Workload::take_queue(Value queue) {
  if (!queue.text().empty() && !has_kueue_label_) batch_.job_set.queue = queue.text();
}

Result<JobBatch> Workload::finish() && {
  if (name_.empty()) return object_.error("metadata.name is missing; name the object");
  if (batch_.items.empty()) return object_.error("has no pods; give at least one replica");
  BERTH_TRY(take_time_limit(object_["metadata"]["labels"][kueue_time_limit]));
  annotate(annotation::name, given_name_);
  if (batch_.items.size() > 1) {
    annotate(annotation::gang_id, name_);
    annotate(annotation::gang_cardinality, std::to_string(batch_.items.size()));
  }
  for (api::JobSubmitRequestItem& item : batch_.items) {
    for (const auto& [key, value] : annotations_) item.mutable_annotations()->insert({key, value});
    core::PodSpec& pod = *item.mutable_pod_spec();
    if (time_limit_ &&
        (!pod.has_activedeadlineseconds() || pod.activedeadlineseconds() > *time_limit_)) {
      pod.set_activedeadlineseconds(*time_limit_);
    }
  }
  BERTH_TRY(unite_pod_sets(batch_, adviser_));
  for (std::size_t place = 0; place < batch_.pods.size(); ++place) {
    if (place > 0 && batch_.pods[place].index() == batch_.pods[place - 1].index()) continue;
    adviser_.review_anti_affinity(batch_.pods[place],
                                  batch_.items[0].annotations().contains(annotation::gang_id));
  }
  return std::move(batch_);
}

}  // namespace berth::spec
