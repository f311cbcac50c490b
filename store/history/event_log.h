#pragma once

#include <vector>

#include "berth/storage.pb.h"
#include "store/batch/batch.h"

// Each job set's events, in packs whose positions rise in commit order.

namespace berth::store {

// Stores a batch's events. `store_new_jobs` is called once all others are packed, since the events
// of submission need its outcome. Also fills in the batch's `job_sets_with_events`.
[[nodiscard]] Status write_events(Connection& connection, Batch& batch, std::int64_t& next_position,
                                  const std::function<Status()>& store_new_jobs);

struct PlacedEvents {
  std::int64_t position = 0;
  std::unique_ptr<google::protobuf::Arena> arena = std::make_unique<google::protobuf::Arena>();
  storage::EventPack* pack =
      google::protobuf::Arena::CreateMessage<storage::EventPack>(arena.get());
};

// The next packs after `position`: at least one if there is any, and about a pack's worth of
// events in all.
[[nodiscard]] Result<std::vector<PlacedEvents>> read_events(Connection& connection, Digest job_set,
                                                            std::int64_t position);

[[nodiscard]] Result<bool> job_set_exists(Connection& connection, Digest job_set);

}  // namespace berth::store
