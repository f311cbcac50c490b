#include "executor/pods/pod_outcome.h"

#include <algorithm>

#include "executor/pods/wording.h"
#include "executor/reports.h"

namespace berth::executor {
namespace {

constexpr Duration clock_skew = std::chrono::seconds(10);

v1::RunReport make_eviction_report(const std::string& run_id, std::string_view message) {
  v1::RunReport report = make_attempt_report(run_id, message);
  report.mutable_failure()->set_cause(api::Evicted);
  return report;
}

std::chrono::seconds seconds_of(kube::Value count) {
  // Kubernetes takes values that would overflow a time.
  return std::chrono::seconds(std::clamp<std::int64_t>(kube::integer_of(count), 0, 1LL << 32));
}

void add_ended_container(const Container& container, v1::Failure& failure) {
  api::ContainerStatus& status = *failure.add_containers();
  status.set_name(std::string(container.name()));
  status.set_exitcode(container.exit_code());
  status.set_reason(kube::text_of(container.end()["reason"]));
  status.set_message(kube::text_of(container.end()["message"]));
  if (status.reason() == "OOMKilled") status.set_cause(api::OOM);
}

}  // namespace

std::optional<v1::RunReport> PodJudge::own_result() const {
  if (const Container* failed = culprit()) {
    return was_undisturbed_at(failed->finished_at()) ? std::optional(blame(*failed)) : std::nullopt;
  }
  Time done_at;
  for (const Container& container : containers_) {
    if (container.role != Container::Role::main) continue;
    if (container.end().is_null() || container.exit_code() != 0) return std::nullopt;
    done_at = std::max(done_at, container.finished_at());
  }
  if (containers_.empty() || !was_undisturbed_at(done_at)) return std::nullopt;
  return make_report(run_id_, v1::RunReport::SUCCEEDED, done_at);
}

// The kubelet says why it ended a pod only with the last status, so that overrules what the
// containers seemed to have come to before.
std::optional<v1::RunReport> PodJudge::outcome(
    const std::optional<v1::RunReport>& own_result) const {
  const std::string_view phase = pod_["status"]["phase"].text();
  if (phase != "Succeeded" && phase != "Failed") return std::nullopt;
  if (was_ended_by_node()) return blame_node();
  if (reason() == "Evicted")
    return with_containers(make_storage_report(run_id_, message()), nullptr);
  if (reason() == "DeadlineExceeded") {
    if (auto in_time = this->own_result()) return in_time;
    const Duration deadline = seconds_of(pod_["spec"]["activeDeadlineSeconds"]);
    return with_containers(make_deadline_report(run_id_, {}, deadline), nullptr);
  }
  if (own_result) return own_result;
  if (!disruption().is_null() || !pod_["metadata"]["deletionTimestamp"].is_null()) {
    return if_deleted();
  }
  if (const Container* lost = lost_container()) {
    return make_loss_report(run_id_, fmt::format("container {}", lost->name()));
  }
  if (phase == "Succeeded") return make_report(run_id_, v1::RunReport::SUCCEEDED, {});
  return make_attempt_report(
      run_id_, with_detail("the pod failed, though none of its containers did", message()));
}

v1::RunReport PodJudge::if_deleted() const {
  const kube::Value condition = disruption();
  if (condition.is_null()) return make_deletion_report(run_id_);
  const std::string detail = with_detail(condition["reason"].text(), condition["message"].text());
  if (condition["reason"].text() == "PreemptionByScheduler") {
    return make_report(run_id_, v1::RunReport::PREEMPTED, {},
                       with_detail("Kubernetes preempted the pod", detail));
  }
  return make_eviction_report(run_id_, with_detail("Kubernetes evicted the pod", detail));
}

bool PodJudge::is_disrupted() const {
  const bool is_lost = reason().empty() && culprit() == nullptr && lost_container() != nullptr &&
                       pod_["metadata"]["deletionTimestamp"].is_null();
  return !disruption().is_null() || was_ended_by_node() || is_lost;
}

Time PodJudge::last_end() const {
  Time last;
  for (const Container& container : containers_) {
    if (container.role == Container::Role::init && !container.has_failed()) continue;
    last = std::max(last, container.finished_at());
  }
  return last;
}

kube::Value PodJudge::disruption() const { return kube::true_condition(pod_, "DisruptionTarget"); }

// The first to fail, since the others may only have followed it.
const Container* PodJudge::culprit() const {
  const auto order = [](const Container& container) {
    return std::pair(container.finished_at(), container.end()["reason"].text() != "OOMKilled");
  };
  const Container* first = nullptr;
  for (const Container& container : containers_) {
    if (container.has_failed() && (first == nullptr || order(container) < order(*first))) {
      first = &container;
    }
  }
  return first;
}

const Container* PodJudge::lost_container() const {
  const auto lost = std::ranges::find_if(containers_, [](const Container& container) {
    return container.role != Container::Role::sidecar && container.is_lost();
  });
  return lost == containers_.end() ? nullptr : &*lost;
}

bool PodJudge::was_undisturbed_at(Time moment) const {
  const kube::Value metadata = pod_["metadata"];
  const auto is_before = [&](Time start) { return moment != Time{} && moment < start; };
  if (reason() == "DeadlineExceeded") {
    const Duration deadline = seconds_of(pod_["spec"]["activeDeadlineSeconds"]);
    if (!is_before(kube::time_of(pod_["status"]["startTime"]) + deadline)) return false;
  } else if (!reason().empty()) {
    return false;
  }
  const kube::Value condition = disruption();
  // These two times are by the API server's clock.
  const Time disrupted_at = kube::time_of(condition["lastTransitionTime"]);
  if (!condition.is_null() && !is_before(disrupted_at - clock_skew)) return false;
  if (metadata["deletionTimestamp"].is_null()) return true;
  // A deletion raises the generation, so a status of an older one is from before it.
  const std::int64_t observed = kube::integer_of(pod_["status"]["observedGeneration"]);
  if (observed > 0 && observed < kube::integer_of(metadata["generation"])) return true;
  // Finishing a deletion takes its grace period away and stamps it anew, so its time says nothing.
  const Duration grace = seconds_of(metadata["deletionGracePeriodSeconds"]);
  return grace > Duration(0) &&
         is_before(kube::time_of(metadata["deletionTimestamp"]) - grace - clock_skew);
}

// A pod's own reason is the kubelet's, whatever its name, and only two are of the job's making:
// its deadline, and an eviction for passing its own limit, which gets no DisruptionTarget.
bool PodJudge::was_ended_by_node() const {
  if (disruption()["reason"].text() == "TerminationByKubelet") return true;
  if (reason() != "Evicted") return !reason().empty() && reason() != "DeadlineExceeded";
  // Kubelets before 1.26 set no such condition, and none does for a pod that it turns away.
  return !disruption().is_null() || message().starts_with("The node ") ||
         message().starts_with("Pod was rejected");
}

v1::RunReport PodJudge::blame(const Container& culprit) const {
  const std::string name(culprit.name());
  v1::RunReport report = make_exit_report(run_id_, culprit.finished_at(), name, culprit.exit_code(),
                                          culprit.end()["message"].text());
  if (culprit.end()["reason"].text() == "OOMKilled") {
    report.mutable_failure()->set_cause(api::OOM);
    report.mutable_failure()->set_message(
        fmt::format("container {} ran out of memory (OOMKilled); raise its memory limit", name));
  }
  return with_containers(std::move(report), &culprit);
}

v1::RunReport PodJudge::blame_node() const {
  const kube::Value condition = disruption();
  const std::string_view cause = reason().empty() ? condition["reason"].text() : reason();
  const std::string_view detail = message().empty() ? condition["message"].text() : message();
  const std::string text = with_detail(fmt::format("the node ended the pod ({})", cause), detail);
  return cause == "Evicted" || !condition.is_null() ? make_eviction_report(run_id_, text)
                                                    : make_attempt_report(run_id_, text);
}

// Retry rules match on these, so how a sidecar was killed afterwards is left out.
v1::RunReport PodJudge::with_containers(v1::RunReport report, const Container* first) const {
  v1::Failure& failure = *report.mutable_failure();
  failure.clear_containers();
  if (first != nullptr) add_ended_container(*first, failure);
  for (const Container& container : containers_) {
    if (&container == first || container.role == Container::Role::sidecar) continue;
    if (!container.end().is_null()) add_ended_container(container, failure);
  }
  return report;
}

v1::RunReport make_deletion_report(const std::string& run_id) {
  return make_eviction_report(run_id, "the pod was deleted by somebody other than Berth");
}

v1::RunReport make_loss_report(const std::string& run_id, std::string_view what) {
  return make_eviction_report(run_id,
                              fmt::format("the node lost {}, as happens when it restarts", what));
}

v1::RunReport make_storage_report(const std::string& run_id, std::string_view detail) {
  v1::RunReport report = make_report(run_id, v1::RunReport::FAILED, {},
                                     with_detail("the node evicted the pod", detail));
  report.mutable_failure()->set_cause(api::Evicted);
  return report;
}

}  // namespace berth::executor
