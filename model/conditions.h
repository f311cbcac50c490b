#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "model/job_array.h"

// What a job or an array waits for before it joins its queue's line.

namespace berth {

// The numbers are stored.
enum class ConditionKind : std::uint8_t {
  // All the parents have succeeded.
  success = 0,
  // All have ended.
  end = 1,
  // All have ended, and not all have succeeded.
  failure = 2,
  // For each task: that of the parent array with its index, if there is one, has succeeded.
  same_index = 3,
};

inline constexpr std::array condition_kinds{ConditionKind::success, ConditionKind::end,
                                            ConditionKind::failure, ConditionKind::same_index};

// The key of a job file.
[[nodiscard]] constexpr std::string_view to_text(ConditionKind kind) {
  constexpr std::array names{"after", "afterAny", "afterFailure", "afterSameIndex"};
  return names.at(static_cast<std::size_t>(kind));
}

struct Condition {
  ConditionKind kind = ConditionKind::success;
  // It held at submission, and is kept only to be shown.
  bool was_met = false;
  // One job or array, or the members of a gang.
  absl::InlinedVector<JobId, 1> parents;
  // For `same_index`.
  ArrayIndicesPtr parent_indices;
};

// All of them must hold. Those of the kind `same_index` come first.
using Conditions = std::vector<Condition>;
using ConditionsPtr = std::shared_ptr<const Conditions>;

// How a job or a whole array ended. An array has succeeded if all its tasks have.
enum class Completion : std::uint8_t { success, failure, unknown };

struct ParentEnding {
  JobId id;
  Completion ending = Completion::unknown;
};

// Jobs that are submitted together name each other before they have ids. Until then a parent is
// the place of its item in the submission, with what to add to that item's id: for a task, one
// more than its ordinal.
[[nodiscard]] constexpr JobId placeholder_for(std::size_t place, std::uint32_t offset = 0) {
  return {0, std::uint64_t{place + 1} << 32U | offset};
}

[[nodiscard]] constexpr bool is_placeholder(JobId id) { return id.high == 0; }
[[nodiscard]] constexpr std::size_t place_of(JobId placeholder) {
  return (placeholder.low >> 32U) - 1;
}

// `ids` has the id of each item of the submission.
[[nodiscard]] inline ConditionsPtr fill_placeholders(Conditions conditions,
                                                     std::span<const JobId> ids) {
  for (Condition& condition : conditions) {
    for (JobId& parent : condition.parents) {
      if (!is_placeholder(parent)) continue;
      const JobId item = ids[place_of(parent)];
      parent = {item.high, item.low + (parent.low & UINT32_MAX)};
    }
  }
  return std::make_shared<const Conditions>(std::move(conditions));
}

}  // namespace berth
