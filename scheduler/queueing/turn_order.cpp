#include "scheduler/queueing/turn_order.h"

#include <algorithm>

namespace berth::scheduler {

TurnOrder::TurnOrder(const Pool& pool, const ShareTree& shares, const Lines& lines,
                     const PoolDemand& demand, Filter filter)
    : pool_(pool), shares_(shares), filter_(std::move(filter)) {
  cursors_.reserve(demand.queues.size());
  for (const auto& [id, waiting] : demand.queues) {
    if (waiting.queue->spec.cordoned) continue;
    cursors_.push_back({waiting.queue, &lines.of(*waiting.queue)});
    schedule_turn(cursors_.size() - 1);
  }
}

TurnOrder::TurnOrder(const Pool& pool, const ShareTree& shares, const std::vector<Lane*>& lanes,
                     bool shortest_first)
    : pool_(pool), shares_(shares), shortest_first_(shortest_first) {
  absl::flat_hash_map<const Queue*, std::size_t> cursor_of;
  for (Lane* lane : lanes) {
    const auto [entry, is_new] = cursor_of.try_emplace(lane->queue, cursors_.size());
    if (is_new) cursors_.push_back({lane->queue});
    pick(cursors_[entry->second], *lane);
  }
  for (std::size_t cursor = 0; cursor < cursors_.size(); ++cursor) schedule_turn(cursor);
}

void TurnOrder::advance(bool started) {
  const Turn done = turns_.front();
  skip_queue();
  if (started && !filter_) pick(cursors_[done.cursor], *done.lane);
  schedule_turn(done.cursor);
}

void TurnOrder::skip_queue() {
  std::ranges::pop_heap(turns_, std::greater<>());
  turns_.pop_back();
}

void TurnOrder::pick(Cursor& cursor, Lane& lane) const {
  if (lane.jobs.empty()) return;
  const Position& first = *lane.jobs.begin();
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

void TurnOrder::schedule_turn(std::size_t cursor) {
  Lane* lane = next_lane(cursors_[cursor]);
  if (lane == nullptr) return;
  const Position& first = *lane->jobs.begin();
  const Prospect prospect = shares_.prospect(pool_, *lane->queue, lane->verdict().charge.total);
  turns_.push_back({first.negated_class_priority, prospect.standing,
                    prospect.share * lane->queue->spec.priority_factor, first.job, lane, cursor});
  std::ranges::push_heap(turns_, std::greater<>());
}

}  // namespace berth::scheduler
