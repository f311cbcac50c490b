#pragma once

#include <optional>
#include <string>

#include "executor/kubernetes/options.h"
#include "kube/object.h"

// What a pod's status means for its run.

namespace berth::executor {

struct PodState {
  std::string run_id;
  std::string uid;
  std::string name_space;
  std::string name;
  // Where it is bound or, until then, where it is to go.
  std::string node;
  std::string first_container;
  // The one whose output tells most: an init container that failed, or else the first.
  std::string telling_container;
  // The value of `network_annotation`.
  std::string network;

  // Some container has run.
  bool has_started = false;
  // Set once its containers have all ended, or it is gone.
  std::optional<v1::RunReport> outcome;
  // When its grace period is over, if it is being deleted.
  Time deletion_due;
  // What its run comes to if that deletion was not ours.
  std::optional<v1::RunReport> if_gone;
  bool is_gone = false;

  // What keeps it from starting, in Kubernetes's words.
  std::string waiting_reason;
  std::string waiting_message;
  // By our own clock: when it was first seen, and first seen with this kind of reason.
  Time seen_at;
  Time waiting_since;
};

// `earlier` is the same pod's last state, if there is one.
[[nodiscard]] PodState read_pod(kube::Value pod, const PodState* earlier, Time now);
void mark_gone(PodState& pod);

struct Patience {
  Time until;
  // What the run comes to if it has not started by then.
  v1::RunReport verdict;
};

// For a pod that has not started.
[[nodiscard]] Patience patience_for(const PodState& pod, const KubeOptions& options);

// What a run comes to when its creation is refused. Nothing if it is worth trying again here.
[[nodiscard]] std::optional<v1::RunReport> judge_refusal(const std::string& run_id,
                                                         const Error& error, bool as_submitter);

// RETURNED, and counted as an attempt.
[[nodiscard]] v1::RunReport make_attempt_report(const std::string& run_id,
                                                std::string_view message);

}  // namespace berth::executor
