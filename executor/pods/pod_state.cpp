#include "executor/pods/pod_state.h"

#include <algorithm>

#include "executor/categories.h"
#include "executor/gpus/hami.h"
#include "executor/pods/containers.h"
#include "executor/pods/pod_outcome.h"
#include "executor/pods/wording.h"
#include "executor/reports.h"
#include "model/resources.h"
#include "model/text.h"
#include "spec/documents/names.h"

namespace berth::executor {
namespace {

void read_requests(kube::Value pod, std::span<const Container> containers, PodState& state) {
  state.gpus = read_holding(kube::annotation_of(pod, gpus_annotation), state.node);
  // It may be from before GPUs were shared.
  if (state.gpus.devices.empty()) state.gpus.devices = read_hami_pod(pod);
  for (const kube::Value volume : pod["spec"]["volumes"]) {
    if (!volume["emptyDir"]["sizeLimit"].is_null()) state.has_storage_limit = true;
  }
  for (const Container& container : containers) {
    for (const kube::Value limit : container.spec["resources"]["limits"]) {
      if (limit.key() == resource::storage) state.has_storage_limit = true;
      if (limit.key().starts_with("nvidia.com/mig-")) state.gpu_slices.emplace_back(limit.key());
    }
  }
}

void read_waiting(kube::Value pod, std::span<const Container> containers, PodState& state) {
  const kube::Value unbound = kube::condition_of(pod, "PodScheduled");
  if (unbound["status"].text() == "False") {
    state.waiting_reason = unbound["reason"].text();
    state.waiting_message = unbound["message"].text();
  }
  for (const Container& container : containers) {
    if (container.role == Container::Role::init && !container.running().is_null()) {
      state.waiting_reason = "Initializing";
      state.waiting_message = fmt::format("init container {} is running", container.name());
      return;
    }
    const std::string_view reason = container.waiting()["reason"].text();
    const bool is_routine = reason == "ContainerCreating" && !state.waiting_reason.empty();
    if (reason.empty() || reason == "PodInitializing" || is_routine || state.has_pull_trouble()) {
      continue;
    }
    state.waiting_reason = reason;
    state.waiting_message = container.waiting()["message"].text();
    state.pull_fault = pull_fault_of(reason, state.waiting_message);
  }
}

// Kubernetes's times are whole seconds, by another clock. One that is missing or cannot be right
// gives way to the moment at which we learn of the event.
Time time_of_event(Time stamp, kube::Value pod, Time now) {
  if (stamp == Time{} || stamp < kube::time_of(pod["metadata"]["creationTimestamp"])) return now;
  return std::min(now, stamp + Duration(999));
}

void read_start(kube::Value pod, std::span<const Container> containers, PodState& state, Time now) {
  const std::string_view phase = pod["status"]["phase"].text();
  state.has_started = phase == "Running" || phase == "Succeeded";
  Time first_start;
  for (const Container& container : containers) {
    if (container.role != Container::Role::main && !container.has_failed()) continue;
    if (state.telling_container.empty()) state.telling_container = container.name();
    const kube::Value run = container.end().is_null() ? container.running() : container.end();
    const bool was_cleared_away = !container.status["lastState"]["terminated"].is_null();
    if (was_cleared_away || (!container.end().is_null() && !container.is_lost())) {
      state.has_started = true;
    }
    const Time start = kube::time_of(run["startedAt"]);
    if (start == Time{}) continue;
    first_start = first_start == Time{} ? start : std::min(first_start, start);
    if (!container.end().is_null()) state.has_started = true;
  }
  if (state.has_started) state.started_at = time_of_event(first_start, pod, now);
}

std::optional<v1::RunReport> read_own_result(const PodJudge& judge, kube::Value pod, Time now) {
  std::optional<v1::RunReport> result = judge.own_result();
  if (!result) return result;
  const Time at = time_of_event(Time(Duration(result->unix_millis())), pod, now);
  result->set_unix_millis(at.time_since_epoch().count());
  return result;
}

void keep_history(PodState& state, const PodState& earlier) {
  state.seen_at = earlier.seen_at;
  state.created_at = earlier.created_at;
  state.has_started = state.has_started || earlier.has_started;
  if (earlier.has_started) state.started_at = earlier.started_at;
  state.own_result = earlier.own_result;
  state.outcome = earlier.outcome;
  if (earlier.outcome) state.telling_container = earlier.telling_container;
  state.outcome_seen_at = earlier.outcome_seen_at;
  state.is_disrupted = earlier.is_disrupted;
  state.warning = earlier.warning;
  state.is_reported = earlier.is_reported;
  // A pull fails and backs off in turn, and only the failure always says why.
  if (earlier.has_pull_trouble() && state.waiting_reason == "ImagePullBackOff") {
    state.waiting_reason = earlier.waiting_reason;
    state.waiting_message = earlier.waiting_message;
    state.pull_fault = earlier.pull_fault;
  }
  if (state.pull_fault == earlier.pull_fault) state.pull_fault_since = earlier.pull_fault_since;
  if (!earlier.is_initialising()) state.waiting_since = earlier.waiting_since;
}

// After a power cut, the runtime may remember a container as made but not as started. The kubelet
// then goes back to Pending, and makes no new sandbox for a pod that is never to restart.
bool is_stranded(kube::Value pod, std::span<const Container> containers, bool has_started) {
  const auto is_only_made = [](const Container& container) {
    return !container.status["containerID"].is_null() && !container.waiting().is_null() &&
           container.waiting()["reason"].text().empty();
  };
  return pod["status"]["phase"].text() == "Pending" &&
         kube::condition_of(pod, "PodReadyToStartContainers")["status"].text() == "False" &&
         (has_started || std::ranges::any_of(containers, is_only_made));
}

bool outlives_a_failure(std::span<const Container> containers) {
  bool has_failure = false;
  bool has_survivor = false;
  for (const Container& container : containers) {
    if (container.role != Container::Role::main) continue;
    has_failure = has_failure || container.has_failed();
    has_survivor = has_survivor || container.end().is_null();
  }
  return has_failure && has_survivor;
}

// A deadline runs from the pod's arrival on its node, so a wait for an image or a Secret can use it
// up.
std::optional<v1::RunReport> excuse_deadline(const PodState& state, const PodState& earlier) {
  if (state.outcome->failure().cause() != api::DeadlineExceeded || state.has_started ||
      earlier.is_initialising()) {
    return std::nullopt;
  }
  const std::string& obstacle =
      earlier.waiting_message.empty() ? earlier.warning : earlier.waiting_message;
  v1::RunReport report = make_attempt_report(
      state.run_id, with_detail("the deadline passed before the pod could start", obstacle));
  if (earlier.has_pull_trouble()) {
    report.mutable_failure()->set_category(category::image_pull);
  } else {
    report.set_concerns_cluster(tells_of_missing_object(obstacle));
  }
  return report;
}

}  // namespace

PodState read_pod(kube::Value pod, const PodState* earlier, Time now) {
  const kube::Value metadata = pod["metadata"];
  PodState state{
      .run_id = earlier == nullptr ? kube::label_of(pod, spec::label::run_id) : earlier->run_id,
      .uid = kube::metadata_of(pod, "uid"),
      .name_space = kube::metadata_of(pod, "namespace"),
      .name = kube::metadata_of(pod, "name"),
      .node = kube::text_of(pod["spec"]["nodeName"]),
      .network = kube::annotation_of(pod, network_annotation),
      .created_at = time_of_event(kube::time_of(metadata["creationTimestamp"]), pod, now),
      .deletion_due = kube::time_of(metadata["deletionTimestamp"]),
      .seen_at = now,
      .waiting_since = now,
      .pull_fault_since = now};
  state.is_bound = !state.node.empty();
  if (!state.is_bound) state.node = pod["spec"]["nodeSelector"][spec::label::hostname].text();
  if (const std::string gang = kube::annotation_of(pod, spec::annotation::gang_id); !gang.empty()) {
    state.gang = kube::label_of(pod, spec::label::queue) + "/" + gang;
    state.gang_size =
        to_number<std::size_t>(kube::annotation_of(pod, spec::annotation::gang_cardinality))
            .value_or(0);
  }
  const std::vector<Container> containers = containers_of(pod);
  read_requests(pod, containers, state);
  read_waiting(pod, containers, state);
  read_start(pod, containers, state, now);
  if (earlier != nullptr) keep_history(state, *earlier);
  if (state.outcome) return state;

  const PodJudge judge(pod, containers, state.run_id);
  // No clock is needed to judge containers that were seen to outlast the start of a deletion.
  const bool was_disturbed = earlier != nullptr && (earlier->if_gone || earlier->is_disrupted);
  if (!state.own_result && !was_disturbed) state.own_result = read_own_result(judge, pod, now);
  if (state.own_result && state.own_result->failure().containers_size() > 0) {
    state.telling_container = state.own_result->failure().containers(0).name();
  }
  state.runs_on_after_failure = state.own_result && outlives_a_failure(containers);
  if (state.deletion_due != Time{}) state.if_gone = judge.if_deleted();
  state.outcome = judge.outcome(state.own_result);
  state.is_disrupted = judge.is_disrupted();
  if (!state.own_result && is_stranded(pod, containers, state.has_started)) {
    state.stranded_since = earlier == nullptr ? now : earlier->stranded_since.value_or(now);
  }
  if (!state.outcome) return state;
  state.outcome_seen_at = now;
  if (state.outcome->kind() == v1::RunReport::RETURNED) state.own_result.reset();
  if (earlier != nullptr) state.outcome = excuse_deadline(state, *earlier).value_or(*state.outcome);
  const Time ended_at = time_of_event(judge.last_end(), pod, now);
  state.outcome->set_unix_millis(std::max(ended_at, state.started_at).time_since_epoch().count());
  return state;
}

void mark_gone(PodState& pod) {
  pod.is_gone = true;
  if (!pod.outcome) pod.outcome = pod.own_result;
  if (!pod.outcome) pod.outcome = pod.if_gone.value_or(make_deletion_report(pod.run_id));
}

}  // namespace berth::executor
