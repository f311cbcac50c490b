#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "model/time.h"

namespace berth {

// 128 bits that start with the millisecond of their making, so ids sort by age and Postgres
// appends to its indexes.
template <typename Tag>
struct Id {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  [[nodiscard]] Time made_at() const { return Time(Duration(high >> 16)); }
  [[nodiscard]] bool empty() const { return high == 0 && low == 0; }
  auto operator<=>(const Id&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Id& id) {
    return Hash::combine(std::move(hash), id.high, id.low);
  }
};

using JobId = Id<struct JobTag>;
using RunId = Id<struct RunTag>;

// Names a stored job spec. Several jobs may point at one.
enum class SpecId : std::int64_t {};

// A lower-case ULID.
[[nodiscard]] std::string to_text(JobId id);
// A UUID.
[[nodiscard]] std::string to_text(RunId id);
[[nodiscard]] std::optional<JobId> parse_job_id(std::string_view text);
[[nodiscard]] std::optional<RunId> parse_run_id(std::string_view text);

// Makes ids that rise strictly, even if the clock steps back. The same seed and times give the
// same ids. Not thread-safe.
class IdSource {
 public:
  explicit IdSource(std::uint64_t seed) : random_(seed) {}

  [[nodiscard]] JobId next_job(Time now);
  // Also sets aside the ids of its tasks.
  [[nodiscard]] JobId next_array(std::uint32_t tasks, Time now);
  [[nodiscard]] RunId next_run(Time now);

 private:
  void advance(Time now);

  std::mt19937_64 random_;
  std::uint64_t high_ = 0;
  std::uint64_t low_ = 0;
};

}  // namespace berth
