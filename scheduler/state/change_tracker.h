#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/state/pool.h"

namespace berth::scheduler {

// Names one state. No value is ever used for two, not even after a trial is discarded, so an answer
// that is kept with its version needs nobody to invalidate it.
using Version = std::uint64_t;

// What has changed in each pool. The parts that own state tell it; those that keep answers, and the
// round, ask it.
class ChangeTracker {
 public:
  struct PoolChanges {
    // Moves when room may have grown.
    Version room = 1;
    // Moves when a node or a cluster opens or closes.
    Version conditions = 1;
    // Moves with those two, and with any allocation, demand or reservation.
    Version anything = 1;
    // Moves when a job arrives or ends, or an operator or a cluster changes the pool. Nothing that
    // the scheduler decides moves it.
    Version epoch = 1;
    Time epoch_began;
    // Counts the allocations that have gone or begun to.
    std::uint64_t releases = 0;
    // It needs a pass.
    bool is_due = true;

    // For a job, which has no room for all of it.
    [[nodiscard]] std::uint32_t short_epoch() const { return static_cast<std::uint32_t>(epoch); }
  };

  using Snapshot = std::vector<PoolChanges>;

  // Pools come in the order of their ids.
  void add_pool() {
    pools_.push_back({.epoch_began = now_});
    logs_.emplace_back();
  }

  [[nodiscard]] const PoolChanges& of(const Pool& pool) const { return pools_[pool.id]; }

  // Moves with any change in any pool, and when a trial is discarded.
  [[nodiscard]] Version latest() const { return latest_; }
  void set_time(Time now) { now_ = now; }

  void usage_changed(const Pool& pool) { pools_[pool.id].anything = ++latest_; }
  void usage_changed_everywhere();
  void room_grew(const Pool& pool);
  void room_grew_everywhere();
  // A reservation withholds other room than before.
  void room_moved(const Pool& pool) { pools_[pool.id].room = pools_[pool.id].anything = ++latest_; }
  void allocation_released(const Pool& pool) { ++pools_[pool.id].releases; }
  void conditions_changed();
  // Nothing can start that could not before.
  void conditions_tightened();
  void begin_epoch(const Pool& pool) {
    pools_[pool.id].epoch = pools_[pool.id].anything = ++latest_;
    pools_[pool.id].epoch_began = now_;
  }
  void begin_epoch_everywhere();

  void wake(const Pool& pool) { pools_[pool.id].is_due = true; }
  void wake_all();
  [[nodiscard]] bool take_due(const Pool& pool);

  // The room on a node of this pool, or what holds it, has changed.
  void node_changed(const Pool& pool, Node& node);
  // The nodes that have changed since `cursor`, which is moved on. Nothing if they are too many to
  // list, or the cursor is new. The pointers last until the fleet collects its garbage.
  [[nodiscard]] std::optional<std::span<Node* const>> take_changed_nodes(
      const Pool& pool, std::uint64_t& cursor) const;

  // Gives what `end_trial` takes once all else has been put back as it was.
  [[nodiscard]] Snapshot begin_trial();
  void end_trial(Snapshot before) {
    pools_ = std::move(before);
    ++latest_;
  }

 private:
  struct NodeLog {
    // The cursor that points at the first.
    std::uint64_t start = 1;
    std::vector<Node*> nodes;
  };

  Version latest_ = 1;
  Time now_;
  Snapshot pools_;
  std::vector<NodeLog> logs_;
};

}  // namespace berth::scheduler
