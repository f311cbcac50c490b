#include "scheduler/state/change_tracker.h"

#include <utility>

namespace berth::scheduler {

void ChangeTracker::usage_changed_everywhere() {
  ++latest_;
  for (PoolChanges& pool : pools_) pool.anything = latest_;
}

void ChangeTracker::room_grew(const Pool& pool) {
  room_moved(pool);
  wake(pool);
  for (const Pool* borrower : pool.borrowers) wake(*borrower);
}

void ChangeTracker::room_grew_everywhere() {
  ++latest_;
  for (PoolChanges& pool : pools_) pool.room = pool.anything = latest_;
  wake_all();
}

void ChangeTracker::conditions_changed() {
  conditions_tightened();
  room_grew_everywhere();
}

void ChangeTracker::conditions_tightened() {
  ++latest_;
  for (PoolChanges& pool : pools_) pool.conditions = pool.anything = latest_;
}

void ChangeTracker::begin_epoch_everywhere() {
  ++latest_;
  for (PoolChanges& pool : pools_) {
    pool.epoch = pool.anything = latest_;
    pool.epoch_began = now_;
  }
  wake_all();
}

void ChangeTracker::wake_all() {
  for (PoolChanges& pool : pools_) pool.is_due = true;
}

bool ChangeTracker::take_due(const Pool& pool) {
  return std::exchange(pools_[pool.id].is_due, false);
}

ChangeTracker::Snapshot ChangeTracker::begin_trial() {
  Snapshot before = pools_;
  // Taking room moves no version, so a search that fails on the trial must bear one of its own.
  ++latest_;
  for (PoolChanges& pool : pools_) pool.room = latest_;
  return before;
}

void ChangeTracker::node_changed(const Pool& pool, Node& node) {
  NodeLog& log = logs_[pool.id];
  // Past this length, looking at every node is as cheap as following the log.
  if (log.nodes.size() > 2 * pool.nodes->size() + 64) {
    log.start += log.nodes.size();
    log.nodes.clear();
  }
  log.nodes.push_back(&node);
}

std::optional<std::span<Node* const>> ChangeTracker::take_changed_nodes(
    const Pool& pool, std::uint64_t& cursor) const {
  const NodeLog& log = logs_[pool.id];
  const std::uint64_t from = std::exchange(cursor, log.start + log.nodes.size());
  if (from < log.start) return std::nullopt;
  return std::span(log.nodes).subspan(from - log.start);
}

}  // namespace berth::scheduler
