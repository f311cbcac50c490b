#pragma once

#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "model/conditions.h"
#include "store/postgres/sql.h"

// The table `conditions`: what jobs and arrays depend on.

namespace berth::store {

using ConditionsByChild = absl::flat_hash_map<JobId, ConditionsPtr>;

class ConditionInserts {
 public:
  void add(JobId child, const Conditions& conditions);
  [[nodiscard]] Status write(Connection& connection) &&;

 private:
  Rows<JobId, JobId, JobId, bool, Bytes> rows_;
};

[[nodiscard]] Status settle_conditions(Connection& connection, std::span<const JobId> children);

// For jobs and arrays that have ended, one answer each.
[[nodiscard]] Result<std::vector<ParentEnding>> find_endings(Connection& connection,
                                                             std::span<const JobId> parents);

[[nodiscard]] Result<ConditionsByChild> read_pending_conditions(Connection& connection);
[[nodiscard]] Result<ConditionsByChild> read_conditions_of(Connection& connection,
                                                           std::span<const JobId> children);
// Of the children that wait, or have waited, for a parent with this id or a later one.
[[nodiscard]] Result<ConditionsByChild> read_conditions_from(Connection& connection,
                                                             JobId first_parent);

}  // namespace berth::store
