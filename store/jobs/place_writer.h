#pragma once

#include <span>
#include <string>
#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "model/changes.h"
#include "store/postgres/sql.h"

namespace berth::store {

// Rows of the table `places`.
struct RunPlaces {
  std::int32_t pool = 0;
  std::int32_t node = 0;
};

using PlacesByRun = absl::flat_hash_map<RunId, RunPlaces>;

// Stores the places that the database may lack. It trusts that what it wrote was committed, so it
// must not outlive a failed commit.
class PlaceWriter {
 public:
  // For the new runs among these. It takes a statement only if a place is new to it.
  [[nodiscard]] Result<PlacesByRun> find(Connection& connection, std::span<const RunUpdate> runs);

 private:
  // A node, an executor and a pool.
  using Names = std::tuple<std::string, std::string, std::string>;

  absl::flat_hash_map<Names, std::int32_t> known_;
  Time forget_at_;
};

}  // namespace berth::store
