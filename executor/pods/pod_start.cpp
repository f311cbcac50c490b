#include "executor/pods/pod_start.h"

#include "executor/categories.h"
#include "executor/pods/pod_outcome.h"
#include "executor/pods/wording.h"
#include "executor/reports.h"

namespace berth::executor {

Patience patience_for(const PodState& pod, const StartLimits& limits) {
  if (pod.stranded_since) {
    // The kubelet reads sandboxes and containers in turn, so one status may disagree with itself.
    const Duration doubt = std::min<Duration>(limits.pending, std::chrono::seconds(20));
    return {*pod.stranded_since + doubt, make_loss_report(pod.run_id, "the pod's sandbox")};
  }
  // An init container may take as long as it likes.
  if (pod.is_initialising()) return {Time::max()};
  const std::string cause = with_detail(pod.waiting_reason, pod.waiting_message);
  const PullFault fault = pod.pull_fault;
  Patience patience{pod.waiting_since + limits.pending};
  if (fault == PullFault::none || fault == PullFault::may_pass) {
    const auto text =
        fmt::format("the pod was stuck pending for {}", format_duration(limits.pending));
    patience.verdict = make_attempt_report(pod.run_id, with_detail(text, cause));
    patience.verdict.set_concerns_cluster(
        pod.waiting_reason == "CreateContainerConfigError" ||
        (!pod.has_pull_trouble() && tells_of_missing_object(cause)));
  } else {
    patience.until =
        pod.pull_fault_since + (fault == PullFault::bad_name ? Duration(0) : limits.refused_image);
    const std::string text = with_detail("the image cannot be pulled", cause);
    patience.verdict = fault == PullFault::this_node
                           ? make_attempt_report(pod.run_id, text)
                           : make_report(pod.run_id, v1::RunReport::FAILED, {}, text);
    // Each cluster has its own credentials for a registry.
    patience.verdict.set_concerns_cluster(fault == PullFault::no_access);
  }
  if (pod.has_pull_trouble())
    patience.verdict.mutable_failure()->set_category(category::image_pull);
  return patience;
}

bool waits_silently(const PodState& pod) {
  return !pod.has_started && !pod.outcome && pod.waiting_message.empty() &&
         (pod.waiting_reason.empty() || pod.waiting_reason == "ContainerCreating");
}

std::string obstacle_of(const PodState& pod) {
  if (pod.has_started || pod.outcome) return {};
  if (pod.is_initialising()) return pod.waiting_message;
  return waits_silently(pod) ? pod.warning : with_detail(pod.waiting_reason, pod.waiting_message);
}

std::optional<v1::RunReport> judge_refusal(const std::string& run_id, const Error& error,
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
    return make_report(run_id, v1::RunReport::RETURNED, {}, message);
  }
  const bool is_policy = is_webhook || error.code == ErrorCode::permission_denied;
  v1::RunReport report = is_policy ? make_attempt_report(run_id, message)
                                   : make_report(run_id, v1::RunReport::FAILED, {}, message);
  report.set_concerns_cluster(is_policy || error.code == ErrorCode::not_found);
  report.mutable_failure()->set_category(category::admission);
  return report;
}

}  // namespace berth::executor
