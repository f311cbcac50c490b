#include "executor/kubernetes/outcome_review.h"

#include "executor/pods/pod_outcome.h"
#include "executor/pods/pod_warnings.h"
#include "executor/reports.h"
#include "os/clock.h"

namespace berth::executor {
namespace {

constexpr Duration events_patience = std::chrono::minutes(5);
// A kubelet tells of an eviction only with the pod's last status.
constexpr Duration gang_news_patience = std::chrono::seconds(5);

}  // namespace

std::optional<v1::RunReport> OutcomeReview::outcome_of(const PodState& pod,
                                                       const std::stop_token& stop) const {
  std::optional<v1::RunReport> report = pod.outcome;
  if (report->kind() == v1::RunReport::SUCCEEDED && pod.has_storage_limit) {
    report = review_success(pod, stop);
  } else if (report->kind() == v1::RunReport::FAILED && report->failure().cause() == api::Error &&
             !pod.gang.empty()) {
    report = review_failure_in_gang(pod);
  }
  if (report) report->set_unix_millis(pod.outcome->unix_millis());
  return report;
}

// Evicted for its own limit, a pod that exits with zero may show no sign of that but an event.
std::optional<v1::RunReport> OutcomeReview::review_success(const PodState& pod,
                                                           const std::stop_token& stop) const {
  const Result<std::vector<PodWarning>> warnings = read_warnings(client_, pod, stop);
  if (!warnings) {
    const bool may_pass = warnings.error().code != ErrorCode::permission_denied &&
                          os::now() < pod.outcome_seen_at + events_patience;
    return may_pass ? std::nullopt : pod.outcome;
  }
  for (const PodWarning& warning : *warnings) {
    if (warning.reason == "Evicted") return make_storage_report(pod.run_id, warning.message);
  }
  return pod.outcome;
}

// The members of a gang exit with an error when they lose one of their number, often before its
// own pod has ended.
std::optional<v1::RunReport> OutcomeReview::review_failure_in_gang(const PodState& pod) const {
  std::optional<std::string> lost_node;
  bool has_live_mate = false;
  pods_.for_each([&](const PodState& mate) {
    if (lost_node || mate.gang != pod.gang || mate.uid == pod.uid || mate.own_result) return;
    if (mate.outcome) {
      const Time ended_at(Duration(mate.outcome->unix_millis()));
      const bool is_earlier_attempt =
          ended_at <= pod.created_at && mate.created_at < pod.created_at;
      if (is_earlier_attempt || mate.outcome->kind() == v1::RunReport::FAILED) return;
    }
    has_live_mate = has_live_mate || (mate.has_started && !mate.outcome);
    if (mate.is_disrupted || mate.stranded_since || mate.if_gone ||
        (mate.is_bound && !nodes_.is_ready(mate.node))) {
      lost_node = mate.node;
    }
  });
  if (lost_node) {
    return make_attempt_report(pod.run_id,
                               fmt::format("{} after the gang lost its member on node {}",
                                           pod.outcome->failure().message(), *lost_node));
  }
  const bool is_early = has_live_mate && os::now() < pod.outcome_seen_at + gang_news_patience;
  return is_early ? std::nullopt : pod.outcome;
}

}  // namespace berth::executor
