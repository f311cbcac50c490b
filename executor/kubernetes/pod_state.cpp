#include "executor/kubernetes/pod_state.h"

#include <algorithm>

#include "executor/categories.h"
#include "executor/kubernetes/manifests.h"
#include "executor/reports.h"
#include "spec/documents/names.h"

namespace berth::executor {
namespace {

using kube::text_of;
using kube::Value;
using Report = v1::RunReport;

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    return text.find(phrase) != std::string_view::npos;
  });
}

bool is_pull_problem(std::string_view reason) {
  return mentions(reason, {"ErrImage", "ImagePullBackOff", "InvalidImageName"});
}

template <typename Visitor>
void for_each_container_status(Value pod, const Visitor& visit) {
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Value container : pod["status"][list]) visit(container);
  }
}

std::string with_detail(std::string_view text, std::string_view detail) {
  return fmt::format("{}{}{}", text, detail.empty() ? "" : ": ", detail);
}

// A sidecar is killed when the others end, which says nothing of why they did.
bool is_sidecar_name(Value pod, std::string_view name) {
  for (const Value container : pod["spec"]["initContainers"]) {
    if (container["name"].text() == name) return container["restartPolicy"].text() == "Always";
  }
  return false;
}

void add_containers(Value pod, v1::Failure& failure) {
  for_each_container_status(pod, [&](Value container) {
    const Value end = container["state"]["terminated"];
    if (end.is_null()) return;
    api::ContainerStatus& status = *failure.add_containers();
    status.set_name(text_of(container["name"]));
    status.set_exitcode(static_cast<std::int32_t>(kube::integer_of(end["exitCode"])));
    status.set_reason(text_of(end["reason"]));
    status.set_message(text_of(end["message"]));
    if (status.reason() == "OOMKilled") status.set_cause(api::OOM);
  });
}

Report read_failure(Value pod, const std::string& run_id) {
  const std::string_view reason = pod["status"]["reason"].text();
  const std::string_view message = pod["status"]["message"].text();
  // The node turned the pod away, or shut down under it. Another node may do.
  if (reason.starts_with("OutOf") || reason.starts_with("Node") || reason == "Terminated" ||
      reason == "Shutdown" || reason == "UnexpectedAdmissionError") {
    return make_attempt_report(
        run_id, with_detail(fmt::format("the node ended the pod ({})", reason), message));
  }
  Report report = make_report(run_id, Report::FAILED, {});
  v1::Failure& failure = *report.mutable_failure();
  add_containers(pod, failure);
  const auto& containers = failure.containers();
  auto culprit = std::ranges::find(containers, api::OOM, &api::ContainerStatus::cause);
  if (culprit == containers.end()) {
    culprit = std::ranges::find_if(containers, [&](const api::ContainerStatus& container) {
      return container.exitcode() != 0 && !is_sidecar_name(pod, container.name());
    });
  }
  if (reason == "Evicted") {
    failure.set_cause(api::Evicted);
    failure.set_message(with_detail("the node evicted the pod", message));
  } else if (reason == "DeadlineExceeded") {
    const std::chrono::seconds deadline(kube::integer_of(pod["spec"]["activeDeadlineSeconds"]));
    failure.set_cause(api::DeadlineExceeded);
    failure.set_message(make_deadline_report(run_id, {}, deadline).failure().message());
  } else if (culprit == containers.end()) {
    failure.set_message(with_detail("the pod failed", message.empty() ? reason : message));
  } else if (culprit->cause() == api::OOM) {
    failure.set_cause(api::OOM);
    failure.set_message(fmt::format(
        "container {} ran out of memory (OOMKilled); raise its memory limit", culprit->name()));
  } else {
    failure.set_message(
        make_exit_report(run_id, {}, culprit->name(), culprit->exitcode(), culprit->message())
            .failure()
            .message());
  }
  return report;
}

// A container that is told to stop may well exit with 0, which is no success.
bool ended_before_deletion(Value pod, Time deletion_due) {
  const std::chrono::seconds grace(kube::integer_of(pod["metadata"]["deletionGracePeriodSeconds"]));
  Time last_end;
  for_each_container_status(pod, [&](Value container) {
    last_end = std::max(last_end, kube::time_of(container["state"]["terminated"]["finishedAt"]));
  });
  // Finishing a deletion sets the grace period to zero and moves the time back to its start.
  return last_end != Time{} && last_end < deletion_due - grace;
}

Report read_disruption(Value condition, const std::string& run_id) {
  const std::string detail = with_detail(condition["reason"].text(), condition["message"].text());
  if (condition["reason"].text() == "PreemptionByScheduler") {
    return make_report(run_id, Report::PREEMPTED, {},
                       with_detail("Kubernetes preempted the pod", detail));
  }
  Report report = make_attempt_report(
      run_id, condition.is_null() ? "the pod was deleted by somebody other than Berth"
                                  : with_detail("Kubernetes evicted the pod", detail));
  report.mutable_failure()->set_cause(api::Evicted);
  return report;
}

void read_waiting(Value pod, PodState& state) {
  const Value unbound = kube::condition_of(pod, "PodScheduled");
  if (unbound["status"].text() == "False") {
    state.waiting_reason = unbound["reason"].text();
    state.waiting_message = unbound["message"].text();
  }
  for_each_container_status(pod, [&](Value container) {
    const Value waiting = container["state"]["waiting"];
    const bool is_telling = !waiting.is_null() && waiting["reason"].text() != "PodInitializing";
    if (!is_telling || is_pull_problem(state.waiting_reason)) return;
    state.waiting_reason = waiting["reason"].text();
    state.waiting_message = waiting["message"].text();
  });
}

std::optional<std::string> failed_init_container(Value pod) {
  for (const Value container : pod["status"]["initContainerStatuses"]) {
    if (kube::integer_of(container["state"]["terminated"]["exitCode"]) != 0 &&
        !is_sidecar_name(pod, container["name"].text())) {
      return text_of(container["name"]);
    }
  }
  return std::nullopt;
}

bool has_begun(Value pod) {
  const std::string_view phase = pod["status"]["phase"].text();
  bool has_run = phase == "Running" || phase == "Succeeded";
  for (const Value container : pod["status"]["containerStatuses"]) {
    has_run = has_run || !container["state"]["terminated"].is_null();
  }
  return has_run || (phase == "Failed" && failed_init_container(pod));
}

// An init container may take as long as it likes.
bool is_initialising(Value pod) {
  for (const Value container : pod["status"]["initContainerStatuses"]) {
    if (!container["state"]["running"].is_null() &&
        !is_sidecar_name(pod, container["name"].text())) {
      return true;
    }
  }
  return false;
}

void keep_history(PodState& state, const PodState& earlier) {
  state.seen_at = earlier.seen_at;
  state.has_started = state.has_started || earlier.has_started;
  if (earlier.outcome) state.outcome = earlier.outcome;
  // A pull fails and backs off in turn, and only the failure says why.
  const bool still_pulling =
      is_pull_problem(state.waiting_reason) && is_pull_problem(earlier.waiting_reason);
  if (still_pulling && state.waiting_reason == "ImagePullBackOff") {
    state.waiting_reason = earlier.waiting_reason;
    state.waiting_message = earlier.waiting_message;
  }
  if (still_pulling || state.waiting_reason == earlier.waiting_reason) {
    state.waiting_since = earlier.waiting_since;
  }
}

}  // namespace

PodState read_pod(Value pod, const PodState* earlier, Time now) {
  PodState state{.run_id = kube::label_of(pod, spec::label::run_id),
                 .uid = kube::metadata_of(pod, "uid"),
                 .name_space = kube::metadata_of(pod, "namespace"),
                 .name = kube::metadata_of(pod, "name"),
                 .node = text_of(pod["spec"]["nodeName"]),
                 .network = kube::annotation_of(pod, network_annotation),
                 .has_started = has_begun(pod),
                 .deletion_due = kube::time_of(pod["metadata"]["deletionTimestamp"]),
                 .seen_at = now,
                 .waiting_since = now};
  if (state.node.empty()) state.node = pod["spec"]["nodeSelector"][spec::label::hostname].text();
  const Value containers = pod["spec"]["containers"];
  if (!containers.empty()) state.first_container = (*containers.begin())["name"].text();
  read_waiting(pod, state);
  if (is_initialising(pod)) state.waiting_reason = "Initializing";
  state.telling_container = failed_init_container(pod).value_or(state.first_container);

  const std::string_view phase = pod["status"]["phase"].text();
  const Value disruption = kube::true_condition(pod, "DisruptionTarget");
  const bool is_deleted = state.deletion_due != Time{};
  if (is_deleted) state.if_gone = read_disruption(disruption, state.run_id);
  if (phase == "Succeeded" || phase == "Failed") {
    if (is_deleted && !ended_before_deletion(pod, state.deletion_due)) {
      state.outcome = state.if_gone;
    } else {
      state.outcome = phase == "Failed" ? read_failure(pod, state.run_id)
                                        : make_report(state.run_id, Report::SUCCEEDED, {});
    }
  }
  if (earlier != nullptr) keep_history(state, *earlier);
  return state;
}

void mark_gone(PodState& pod) {
  pod.is_gone = true;
  if (!pod.outcome) pod.outcome = pod.if_gone.value_or(read_disruption({}, pod.run_id));
}

Patience patience_for(const PodState& pod, const KubeOptions& options) {
  if (pod.waiting_reason == "Initializing") return {Time::max()};
  const std::string cause = with_detail(pod.waiting_reason, pod.waiting_message);
  const bool is_pull = is_pull_problem(pod.waiting_reason);
  const bool is_malformed = pod.waiting_reason == "InvalidImageName";
  // Any other trouble with a registry may pass, or may be this node's alone.
  const bool is_lasting =
      is_pull &&
      !mentions(pod.waiting_message, {"timeout", "timed out", "deadline exceeded", "connection re",
                                      "toomanyrequests", "Too Many Requests", "no space left",
                                      "QPS exceeded", "Service Unavailable", "Bad Gateway"});
  Patience patience{pod.waiting_since + options.pending_timeout};
  if (is_lasting) {
    patience.until = pod.waiting_since + (is_malformed ? Duration(0) : options.image_pull_timeout);
    patience.verdict = make_report(pod.run_id, Report::FAILED, {},
                                   with_detail("the image cannot be pulled", cause));
  } else {
    patience.verdict = make_attempt_report(
        pod.run_id, with_detail(fmt::format("the pod was stuck pending for {}",
                                            format_duration(options.pending_timeout)),
                                cause));
  }
  if (is_pull) patience.verdict.mutable_failure()->set_category(category::image_pull);
  return patience;
}

std::optional<Report> judge_refusal(const std::string& run_id, const Error& error,
                                    bool as_submitter) {
  const bool is_refusal = error.code == ErrorCode::invalid_argument ||
                          error.code == ErrorCode::permission_denied ||
                          error.code == ErrorCode::not_found;
  const std::string& text = error.message;
  const bool is_webhook = mentions(text, {"admission webhook"}) && mentions(text, {"denied"});
  if (!is_refusal && !is_webhook) return std::nullopt;
  const std::string message = "Kubernetes refused the job: " + text;
  // Neither a full quota nor a right that the executor has lost is the job's fault.
  if (mentions(text, {"exceeded quota", "status unknown for quota", "cannot impersonate"}) ||
      (!as_submitter && mentions(text, {"cannot create resource"}))) {
    return make_report(run_id, Report::RETURNED, {}, message);
  }
  Report report = is_webhook || error.code == ErrorCode::permission_denied
                      ? make_attempt_report(run_id, message)
                      : make_report(run_id, Report::FAILED, {}, message);
  report.mutable_failure()->set_category(category::admission);
  return report;
}

Report make_attempt_report(const std::string& run_id, std::string_view message) {
  Report report = make_report(run_id, Report::RETURNED, {}, message);
  report.set_attempted(true);
  return report;
}

}  // namespace berth::executor
