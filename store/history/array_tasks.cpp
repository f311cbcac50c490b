#include "store/history/array_tasks.h"

#include <algorithm>

#include "store/history/job_selection.h"

namespace berth::store {

Result<std::vector<TaskCell>> count_in_cells(Connection& connection, const Subject& array,
                                             std::uint32_t first, std::uint32_t end,
                                             std::uint32_t tasks_per_cell) {
  std::vector<TaskCell> cells;
  std::vector<std::int64_t> first_indices;
  for (std::uint32_t ordinal = first; ordinal < end; ordinal += tasks_per_cell) {
    cells.push_back({ordinal, std::min(tasks_per_cell, end - ordinal)});
    first_indices.push_back(array.shape.indices->at(ordinal));
  }
  Statement statement;
  const std::string starts = statement.bind_all(first_indices);
  const std::string from = statement.bind(task_id(array.id, first));
  const std::string sql = fmt::format(
      "SELECT width_bucket(array_index, {}), state, count(*) FROM jobs "
      "WHERE id BETWEEN {} AND {} GROUP BY 1, 2",
      starts, from, statement.bind(task_id(array.id, end - 1)));
  BERTH_TRY(run_scan(connection, statement, sql, [&](Row& row) {
    TaskCell& cell = cells.at(row.integer() - 1);
    const auto state = static_cast<JobState>(row.integer());
    cell.by_state[state] = row.integer();
  }));
  return cells;
}

}  // namespace berth::store
