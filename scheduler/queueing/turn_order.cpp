#include "scheduler/queueing/turn_order.h"

#include <algorithm>

namespace berth::scheduler {

TurnOrder::TurnOrder(const Pool& pool, const ShareTree& shares, const Lines& lines,
                     const PoolDemand& demand, Filter filter)
    : pool_(pool), filter_(std::move(filter)), turns_(pool, shares) {
  cursors_.reserve(demand.queues.size());
  for (const auto& [id, waiting] : demand.queues) {
    const Queue& queue = *waiting.queue;
    if (queue.is_cordoned()) continue;
    lines.for_each_line(queue, [&](const LaneTree& line) { cursors_.push_back({&queue, &line}); });
  }
  begin_turns();
}

TurnOrder::TurnOrder(const Pool& pool, const ShareTree& shares, const std::vector<Lane*>& lanes,
                     bool shortest_first)
    : pool_(pool), shortest_first_(shortest_first), turns_(pool, shares) {
  absl::flat_hash_map<std::pair<const Queue*, UserId>, std::size_t> cursor_of;
  for (Lane* lane : lanes) {
    const UserId user = lane->queue->inherited.shares_by_user ? lane->user : 0;
    const auto [entry, is_new] = cursor_of.try_emplace({lane->queue, user}, cursors_.size());
    if (is_new) cursors_.push_back({lane->queue});
    pick(cursors_[entry->second], *lane);
  }
  begin_turns();
}

void TurnOrder::begin_turns() {
  for (std::uint32_t line = 0; line < cursors_.size(); ++line) {
    Lane* lane = cursors_[line].lane = next_lane(cursors_[line]);
    if (lane != nullptr) turns_.add(line, *lane, lane->jobs.begin()->job);
  }
  turns_.arrange();
}

void TurnOrder::advance(bool started) {
  Cursor& cursor = cursors_[turns_.first()];
  if (started && !filter_) pick(cursor, *cursor.lane);
  cursor.lane = next_lane(cursor);
  if (cursor.lane == nullptr) return skip_line();
  turns_.replace_first(cursor.lane, cursor.lane->jobs.begin()->job);
}

void TurnOrder::pick(Cursor& cursor, Lane& lane) const {
  if (lane.jobs.empty()) return;
  const Position first = lane.in_line(*lane.jobs.begin());
  // An unknown length, zero, wraps around to the longest.
  const std::uint32_t length = shortest_first_ ? lane.expected_seconds - 1 : 0;
  cursor.picks.push_back({first.negated_class_priority, length, first, &lane});
  std::ranges::push_heap(cursor.picks, std::greater<>());
}

Lane* TurnOrder::next_lane(Cursor& cursor) {
  if (!filter_) {
    if (cursor.picks.empty()) return nullptr;
    std::ranges::pop_heap(cursor.picks, std::greater<>());
    Lane* lane = cursor.picks.back().lane;
    cursor.picks.pop_back();
    return lane;
  }
  // A lane whose first job has left is now listed further on, so it comes round again.
  const LaneTree::Filter passes = [&](const LeastNeeds& needs) {
    return filter_(*cursor.queue, needs);
  };
  while (const auto* listed = cursor.line->next(cursor.after ? &*cursor.after : nullptr, passes)) {
    cursor.after = listed->first;
    if (listed->lane->verdict().home_in(pool_) != nullptr) return listed->lane;
  }
  return nullptr;
}

}  // namespace berth::scheduler
