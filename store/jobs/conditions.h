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

// Both ends are included.
struct IdRange {
  JobId first;
  JobId last;
};

// As many as can be read quickly.
struct SomeConditions {
  ConditionsByChild found;
  bool is_whole = true;
};

// At least those that still wait for a parent in the range.
[[nodiscard]] Result<SomeConditions> read_conditions_waiting_for(Connection& connection,
                                                                 IdRange parents);
// At least those of the children in the range, and of those that wait or have waited for a parent
// in it. A condition that was met at submission is found only by its child.
[[nodiscard]] Result<SomeConditions> read_conditions_touching(Connection& connection, IdRange ids);
// A range that also holds the nearest children on either side.
[[nodiscard]] Result<IdRange> widen_to_nearby_conditions(Connection& connection, IdRange ids);

}  // namespace berth::store
