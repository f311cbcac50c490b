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
// Long enough for the server to find a run missing from two of our lists.
constexpr Duration missing_mate_patience = std::chrono::seconds(10);
constexpr Duration earlier_failure_patience = std::chrono::seconds(45);

// The server takes the first failure in a gang for the cause of the others.
bool failed_before(const PodState& mate, const PodState& pod) {
  const auto order = [](const PodState& one) {
    return std::tuple(one.own_result->unix_millis(),
                      one.own_result->kind() != v1::RunReport::FAILED,
                      one.own_result->failure().cause() != api::OOM, std::string_view(one.uid));
  };
  return mate.own_result->kind() == v1::RunReport::FAILED && order(mate) < order(pod);
}

}  // namespace

std::optional<v1::RunReport> OutcomeReview::outcome_of(const PodState& pod,
                                                       const std::stop_token& stop) const {
  std::optional<v1::RunReport> report = pod.outcome;
  if (report->kind() == v1::RunReport::SUCCEEDED && pod.has_storage_limit)
    report = review_success(pod, stop);
  if (report && pod.own_result && !pod.gang.empty()) report = review_in_gang(pod, *report);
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

OutcomeReview::Mates OutcomeReview::survey_mates(const PodState& pod) const {
  Mates mates;
  pods_.for_each([&](const PodState& mate) {
    if (mate.gang != pod.gang || mate.uid == pod.uid) return;
    ++mates.count;
    if (mate.own_result) {
      if (!mate.is_reported && failed_before(mate, pod)) mates.has_earlier_failure = true;
      return;
    }
    if (mate.outcome) {
      const Time ended_at(Duration(mate.outcome->unix_millis()));
      const bool is_earlier_attempt =
          ended_at <= pod.created_at && mate.created_at < pod.created_at;
      if (is_earlier_attempt || mate.outcome->kind() == v1::RunReport::FAILED) return;
    }
    if (mate.has_started && !mate.outcome) mates.is_any_live = true;
    if (mate.is_disrupted || mate.stranded_since || mate.if_gone ||
        (mate.is_bound && !nodes_.is_ready(mate.node))) {
      mates.lost_node = mate.node;
    }
  });
  return mates;
}

// The members of a gang exit with an error when they lose one of their number, often before its
// own pod has ended.
std::optional<v1::RunReport> OutcomeReview::review_in_gang(const PodState& pod,
                                                           const v1::RunReport& report) const {
  const Mates mates = survey_mates(pod);
  const Duration waited = os::now() - pod.outcome_seen_at;
  if (mates.has_earlier_failure && waited < earlier_failure_patience) return std::nullopt;
  if (report.kind() != v1::RunReport::FAILED || report.failure().cause() != api::Error)
    return report;
  if (mates.lost_node) {
    return make_attempt_report(pod.run_id,
                               fmt::format("{} after the gang lost its member on node {}",
                                           report.failure().message(), *mates.lost_node));
  }
  if (mates.is_any_live && waited < gang_news_patience) return std::nullopt;
  // Only the server knows whether a mate whose pod we have never seen was lost or had finished.
  if (mates.count + 1 < pod.gang_size && waited < missing_mate_patience) return std::nullopt;
  return report;
}

}  // namespace berth::executor
