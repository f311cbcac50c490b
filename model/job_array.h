#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/ids.h"

namespace berth {

constexpr std::uint32_t max_array_tasks = 1'000'000;

// The indices of an array's tasks, in rising order. A task's place among them is its ordinal.
class ArrayIndices {
 public:
  // As Slurm writes them: 0-199, 1,3,5 or 0-20:4. An index that is given twice counts once.
  [[nodiscard]] static Result<ArrayIndices> parse(std::string_view text);
  // Requires rising values.
  [[nodiscard]] static ArrayIndices of(std::span<const std::uint32_t> indices);

  [[nodiscard]] std::uint32_t size() const { return size_; }
  [[nodiscard]] std::uint32_t at(std::uint32_t ordinal) const;
  [[nodiscard]] std::optional<std::uint32_t> ordinal_of(std::uint32_t index) const;
  // What `parse` reads.
  [[nodiscard]] std::string text() const;

 private:
  struct Range {
    std::uint32_t first = 0;
    std::uint32_t step = 1;
    std::uint32_t count = 1;
    std::uint32_t first_ordinal = 0;

    [[nodiscard]] std::uint32_t last() const { return first + (count - 1) * step; }
  };

  [[nodiscard]] static Result<Range> parse_range(std::string_view text);
  void append(Range range);

  std::vector<Range> ranges_;
  std::uint32_t size_ = 0;
};

using ArrayIndicesPtr = std::shared_ptr<const ArrayIndices>;

// What a submission asks for.
struct ArrayShape {
  ArrayIndicesPtr indices;
  // The most tasks that may run at once. Zero sets no limit.
  std::uint32_t throttle = 0;
};

// Indices, and perhaps a throttle: 0-199%10.
[[nodiscard]] Result<ArrayShape> parse_array(std::string_view text);

// An array has an id that is no job's, and those of its tasks follow it.
[[nodiscard]] constexpr JobId task_id(JobId array, std::uint32_t ordinal) {
  return {array.high, array.low + 1 + ordinal};
}

[[nodiscard]] constexpr std::uint32_t ordinal_in(JobId array, JobId task) {
  return static_cast<std::uint32_t>(task.low - array.low - 1);
}

}  // namespace berth
