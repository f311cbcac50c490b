#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/queueing/lines.h"
#include "scheduler/queueing/turn_tree.h"

namespace berth::scheduler {

// The order in which one pool's lanes get their turns: lines as `TurnTree` has them, and within a
// line its own order.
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
  [[nodiscard]] Lane* current() const {
    return turns_.empty() ? nullptr : cursors_[turns_.first()].lane;
  }
  // A lane whose first job has started gets a turn for its next. Any other is done with.
  void advance(bool started);
  // Is done with all lanes of the current one's line.
  void skip_line() { turns_.replace_first(nullptr, {}); }

 private:
  struct Pick {
    std::int32_t negated_class_priority = 0;
    std::uint32_t length = 0;
    Position position;
    Lane* lane = nullptr;

    auto operator<=>(const Pick&) const = default;
  };

  // The way through one line.
  struct Cursor {
    const Queue* queue = nullptr;
    // Null if the lanes were given.
    const LaneTree* line = nullptr;
    std::optional<Position> after;
    // A heap, least first.
    std::vector<Pick> picks;
    Lane* lane = nullptr;
  };

  void pick(Cursor& cursor, Lane& lane) const;
  [[nodiscard]] Lane* next_lane(Cursor& cursor);
  void begin_turns();

  const Pool& pool_;
  Filter filter_;
  bool shortest_first_ = false;
  std::vector<Cursor> cursors_;
  TurnTree turns_;
};

}  // namespace berth::scheduler
