#pragma once

#include <span>
#include <vector>

#include "store/batch/batch.h"
#include "store/jobs/conditions.h"

// The table `arrays`.

namespace berth::store {

class ArrayWrites {
 public:
  void add(const SubmittedJob& array, const PackedSpecs& spec);
  void count_stored(const TaskRange& tasks) {
    stored_.add(tasks.array, static_cast<std::int32_t>(tasks.end()));
  }
  [[nodiscard]] Status write(Connection& connection) &&;

 private:
  Rows<JobId, JobId, Digest, std::int64_t, std::int32_t, std::int32_t, std::string, OptionalText,
       OptionalText, OptionalText, std::string, Bytes, Bytes>
      added_;
  Rows<JobId, std::int32_t> stored_;
};

[[nodiscard]] Status write_array_updates(Connection& connection,
                                         std::span<const ArrayUpdate> updates);

struct LiveArray {
  NewArray array;
  // Those that have yet to be stored.
  TaskRange rest;
};

[[nodiscard]] Result<std::vector<LiveArray>> read_live_arrays(Connection& connection,
                                                              const ConditionsByChild& pending);

}  // namespace berth::store
