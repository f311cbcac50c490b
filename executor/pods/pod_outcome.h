#pragma once

#include <optional>
#include <span>
#include <string>

#include "berth/v1/executors.pb.h"
#include "executor/pods/containers.h"

// One rule decides what a pod's end means: an exit code is the job's only if nothing else was
// ending the pod at the time. Otherwise the job gets another attempt, even after a code of zero.

namespace berth::executor {

// Judges one status of a pod. Where a report has a time, that is by the node's clock.
class PodJudge {
 public:
  PodJudge(kube::Value pod, std::span<const Container> containers, const std::string& run_id)
      : pod_(pod), containers_(containers), run_id_(run_id) {}

  // Set once a container has failed or all have succeeded, unless a deletion or an eviction may
  // have made them.
  [[nodiscard]] std::optional<v1::RunReport> own_result() const;
  // Set once the pod has ended. `own_result` may be from an earlier status.
  [[nodiscard]] std::optional<v1::RunReport> outcome(
      const std::optional<v1::RunReport>& own_result) const;
  [[nodiscard]] v1::RunReport if_deleted() const;
  [[nodiscard]] bool is_disrupted() const;
  // When the last container ended, by the node's clock. Unset if that is not known.
  [[nodiscard]] Time last_end() const;

 private:
  [[nodiscard]] std::string_view reason() const { return pod_["status"]["reason"].text(); }
  [[nodiscard]] std::string_view message() const { return pod_["status"]["message"].text(); }
  [[nodiscard]] kube::Value disruption() const;
  [[nodiscard]] const Container* culprit() const;
  [[nodiscard]] const Container* lost_container() const;
  [[nodiscard]] bool was_undisturbed_at(Time moment) const;
  [[nodiscard]] bool was_ended_by_node() const;
  [[nodiscard]] v1::RunReport blame(const Container& culprit) const;
  [[nodiscard]] v1::RunReport blame_node() const;
  [[nodiscard]] v1::RunReport with_containers(v1::RunReport report, const Container* first) const;

  kube::Value pod_;
  std::span<const Container> containers_;
  const std::string& run_id_;
};

[[nodiscard]] v1::RunReport make_deletion_report(const std::string& run_id);
[[nodiscard]] v1::RunReport make_loss_report(const std::string& run_id, std::string_view what);
// FAILED, for a pod that wrote more than its own limit of storage allows.
[[nodiscard]] v1::RunReport make_storage_report(const std::string& run_id, std::string_view detail);

}  // namespace berth::executor
