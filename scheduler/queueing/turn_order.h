#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/queueing/lines.h"
#include "scheduler/sharing/share_tree.h"

namespace berth::scheduler {

// The order in which one pool's lanes get their turns: higher classes first, then the queue that
// fair share favours, and within a queue the order of its line.
class TurnOrder {
 public:
  using Filter = std::function<bool(const Queue&, const LeastNeeds&)>;

  // The lanes that are at home in the pool and pass the filter when their turn comes. It costs the
  // queues, and then the turns taken.
  TurnOrder(const Pool& pool, const ShareTree& shares, const Lines& lines, const PoolDemand& demand,
            Filter filter);
  // These lanes alone. With `shortest_first`, a queue's jobs of one class go by length.
  TurnOrder(const Pool& pool, const ShareTree& shares, const std::vector<Lane*>& lanes,
            bool shortest_first);

  // Null at the end.
  [[nodiscard]] Lane* current() const { return turns_.empty() ? nullptr : turns_.front().lane; }
  // A lane whose first job has started gets a turn for its next. Any other is done with.
  void advance(bool started);
  // Is done with all lanes of the current one's queue.
  void skip_queue();

 private:
  struct Pick {
    std::int32_t negated_class_priority = 0;
    std::uint32_t length = 0;
    Position position;
    Lane* lane = nullptr;

    auto operator<=>(const Pick&) const = default;
  };

  // One queue's way through its lanes.
  struct Cursor {
    const Queue* queue = nullptr;
    // Null if the lanes were given.
    const LaneTree* line = nullptr;
    std::optional<Position> after;
    // A heap, least first.
    std::vector<Pick> picks;
  };

  struct Turn {
    std::int32_t negated_class_priority = 0;
    Standing standing = Standing::within;
    // The share that the queue would hold after this job, by weight. Its share now would put a
    // queue at 10% whose job takes 80% of the pool ahead of one at 11% that wants one core.
    double cost = 0;
    JobId job;
    Lane* lane = nullptr;
    std::size_t cursor = 0;

    auto operator<=>(const Turn&) const = default;
  };

  void pick(Cursor& cursor, Lane& lane) const;
  [[nodiscard]] Lane* next_lane(Cursor& cursor);
  void schedule_turn(std::size_t cursor);

  const Pool& pool_;
  const ShareTree& shares_;
  Filter filter_;
  bool shortest_first_ = false;
  std::vector<Cursor> cursors_;
  // A heap, least first.
  std::vector<Turn> turns_;
};

}  // namespace berth::scheduler
