#pragma once

#include <optional>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "executor/gpus/holders.h"
#include "executor/pods/pull_fault.h"
#include "kube/object.h"

// What is kept of a pod, from one status to the next.

namespace berth::executor {

// A pod's services and ingresses, so that an executor that restarts can finish making them.
constexpr const char* network_annotation = "berth/network";

struct PodState {
  std::string run_id;
  std::string uid;
  std::string name_space;
  std::string name;
  // Where it is bound or, until then, where it is to go.
  std::string node;
  // The one whose output tells most: the one that failed, or else the first.
  std::string telling_container;
  // The value of `network_annotation`.
  std::string network;
  // Its queue and gang id, if it has one.
  std::string gang;
  std::size_t gang_size = 0;
  // The MIG profiles that it asks for, as resource names.
  std::vector<std::string> gpu_slices;
  // Without devices, unless DRA or HAMi hands them out.
  GpuHolding gpus;
  bool has_storage_limit = false;

  bool is_bound = false;
  Time created_at;
  // Some container has run.
  bool has_started = false;
  Time started_at;
  // What its containers came to before anything disturbed them. Others of them may still run.
  std::optional<v1::RunReport> own_result;
  // That result is a failure, and Kubernetes would leave another container running or waiting.
  bool runs_on_after_failure = false;
  // Set once its containers have all ended, or it is gone.
  std::optional<v1::RunReport> outcome;
  Time outcome_seen_at;
  // Its node seems to have lost it, and yet Kubernetes would leave it pending for good.
  std::optional<Time> stranded_since;
  // Its node or its cluster is ending it, or has. A plain deletion does not count.
  bool is_disrupted = false;
  // When its grace period is over, if it is being deleted.
  Time deletion_due;
  // What its run comes to if it is deleted, not by us, before its containers have a result.
  std::optional<v1::RunReport> if_gone;
  bool is_gone = false;
  // Its run has had its final report.
  bool is_reported = false;

  // What keeps it from starting, in Kubernetes's words.
  std::string waiting_reason;
  std::string waiting_message;
  PullFault pull_fault = PullFault::none;
  // From its events, which alone tell of a volume or a sandbox that cannot be made.
  std::string warning;
  // These are by our own clock. The wait begins anew after each init container.
  Time seen_at;
  Time waiting_since;
  Time pull_fault_since;

  [[nodiscard]] bool is_initialising() const { return waiting_reason == "Initializing"; }
  [[nodiscard]] bool has_pull_trouble() const { return pull_fault != PullFault::none; }
};

// `earlier` is the same pod's last state, if there is one.
[[nodiscard]] PodState read_pod(kube::Value pod, const PodState* earlier, Time now);
void mark_gone(PodState& pod);

}  // namespace berth::executor
