#pragma once

#include <string>
#include <vector>

#include "store/jobs/job_columns.h"

// The SQL and the bytes that follow from the table of columns.

namespace berth::store {

enum class RareColumns : std::uint8_t { left_out, included };

class JobInserts {
 public:
  explicit JobInserts(RareColumns rare) : rare_(rare) {}

  void add(const NewJobRow& row);
  // Does nothing if there are no rows.
  [[nodiscard]] Status write(Connection& connection) &&;

 private:
  RareColumns rare_;
  CopiedRows rows_;
};

class JobUpdates {
 public:
  explicit JobUpdates(RareColumns rare);

  // Each job once.
  void add(const ChangedJobRow& row);
  // Does nothing if there are no rows.
  [[nodiscard]] Status write(Connection& connection) &&;

 private:
  RareColumns rare_;
  // The ids, and then each column that has an `update`.
  std::vector<SqlArray> arrays_;
};

// A select list, and the reader of its rows.
[[nodiscard]] const std::string& live_job_columns();
[[nodiscard]] LiveJobRow take_live_job(BinaryRow& cells);

}  // namespace berth::store
