#pragma once

#include <optional>
#include <stop_token>

#include "executor/kubernetes/node_reporter.h"
#include "executor/pods/own_pods.h"
#include "kube/client.h"

namespace berth::executor {

// Corrects a pod's outcome by what its own status does not show. Thread-safe and blocking.
class OutcomeReview {
 public:
  OutcomeReview(const kube::Client& client, const OwnPods& pods, const NodeReporter& nodes)
      : client_(client), pods_(pods), nodes_(nodes) {}

  // For a pod that has an outcome. Nothing if it is too early to tell: ask again shortly.
  [[nodiscard]] std::optional<v1::RunReport> outcome_of(const PodState& pod,
                                                        const std::stop_token& stop) const;

 private:
  // The other pods of a gang.
  struct Mates {
    std::size_t count = 0;
    bool is_any_live = false;
    // One that has yet to be reported.
    bool has_earlier_failure = false;
    std::optional<std::string> lost_node;
  };

  [[nodiscard]] std::optional<v1::RunReport> review_success(const PodState& pod,
                                                            const std::stop_token& stop) const;
  [[nodiscard]] Mates survey_mates(const PodState& pod) const;
  [[nodiscard]] std::optional<v1::RunReport> review_in_gang(const PodState& pod,
                                                            const v1::RunReport& report) const;

  const kube::Client& client_;
  const OwnPods& pods_;
  const NodeReporter& nodes_;
};

}  // namespace berth::executor
