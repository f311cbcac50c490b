#pragma once

#include <map>
#include <vector>

#include "store/history/subjects.h"

namespace berth::store {

// Tasks that follow one another.
struct TaskCell {
  std::uint32_t first_ordinal = 0;
  std::uint32_t tasks = 0;
  // Those that have yet to be stored are left out.
  std::map<JobState, std::uint64_t> by_state;
};

// Cuts the tasks from the ordinal `first` to just before `end` into cells. Requires one or more.
[[nodiscard]] Result<std::vector<TaskCell>> count_in_cells(Connection& connection,
                                                           const Subject& array,
                                                           std::uint32_t first, std::uint32_t end,
                                                           std::uint32_t tasks_per_cell);

}  // namespace berth::store
