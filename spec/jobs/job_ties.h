#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "armada/submit.pb.h"
#include "model/job.h"

// The annotations that name a job, make it an array, and tie it to other jobs.

namespace berth::spec {

constexpr std::size_t max_references = 200'000;

// One entry of `after` or the like, as written.
struct Reference {
  ConditionKind kind = ConditionKind::success;
  std::string text;

  // For messages.
  [[nodiscard]] std::string field() const;
};

struct JobTies {
  std::string name;
  std::optional<ArrayShape> array;
  // Those of the kind `same_index` come first.
  std::vector<Reference> references;
};

// The error names no field.
[[nodiscard]] Status check_job_name(std::string_view name);
[[nodiscard]] bool is_tie_annotation(std::string_view key);

// An error names the annotation.
[[nodiscard]] Result<JobTies> read_ties(const api::JobSubmitRequestItem& item);

// The array and the references are stored apart, and may be too long for a pod's annotations.
void remove_ties(api::JobSubmitRequestItem& item);

// Replaces the item's.
void set_references(api::JobSubmitRequestItem& item, std::span<const Reference> references);

// For text such as sweep_17.
struct TaskReference {
  std::string_view array;
  std::uint32_t index = 0;
};
[[nodiscard]] std::optional<TaskReference> split_task_reference(std::string_view text);

// Refuses `same_index` unless both are arrays and the parent has every index of the child.
[[nodiscard]] Status check_same_index(const Reference& reference, const ArrayIndices* child,
                                      const ArrayIndices* parent);

// Turns an array's prepared item into that of one task.
void make_task(api::JobSubmitRequestItem& item, JobId array, std::uint32_t index);

}  // namespace berth::spec
