#pragma once

#include <string>
#include <vector>

#include "store/jobs/job_columns.h"

// The SQL and the bytes that follow from the table of columns.

namespace berth::store {

class JobInserts {
 public:
  void add(const NewJobRow& row);
  // Does nothing if there are no rows.
  [[nodiscard]] Status write(Connection& connection) &&;

 private:
  CopiedRows rows_;
};

class JobUpdates {
 public:
  JobUpdates();

  // Each job once.
  void add(const ChangedJobRow& row);

  // The UPDATE of `jobs j`, which a larger statement may hold.
  [[nodiscard]] static const std::string& statement();
  // Runs SQL that holds `statement()`. Does nothing if there are no rows.
  [[nodiscard]] Status run(Connection& connection, std::string_view sql) &&;

 private:
  // The ids, and then each column that has an `update`.
  std::vector<SqlArray> arrays_;
};

// A select list, and the reader of its rows.
[[nodiscard]] const std::string& live_job_columns();
[[nodiscard]] LiveJobRow take_live_job(BinaryRow& cells);

}  // namespace berth::store
