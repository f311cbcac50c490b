#pragma once

#include "spec/configuration/config.h"
#include "store/postgres/connection.h"

namespace berth::store {

// Deletes history that is older than the configuration allows, a little at a time. It never touches
// anything of a live job.
class Pruner {
 public:
  explicit Pruner(const spec::RetentionConfig& keep) : keep_(keep) {}

  // Takes one bounded step, and says whether there is more to do. Requires a transaction that
  // holds the leader's row, so that nothing begins to use what is being deleted.
  [[nodiscard]] Result<bool> step(Connection& connection);

  // How long to rest once there is nothing to do.
  [[nodiscard]] Duration rest() const;

 private:
  [[nodiscard]] Result<bool> prune_events(Connection& connection);

  spec::RetentionConfig keep_;
  // Events up to here have been looked at in the present sweep.
  std::int64_t event_position_ = 0;
};

}  // namespace berth::store
