#include "scheduler/queueing/turn_tree.h"

#include <algorithm>

namespace berth::scheduler {

void TurnTree::add(std::uint32_t line, const Lane& lane, JobId job) {
  const Queue& queue = *lane.queue;
  const std::uint32_t branch = branch_of(queue.inherited.shares_by_user ? &queue : queue.parent);
  branches_[branch].turns.push_back(turn_of_line(line, lane, job));
}

void TurnTree::arrange() {
  for (auto index = static_cast<std::uint32_t>(branches_.size()); index-- > 0;) {
    std::ranges::make_heap(branches_[index].turns, std::greater<>());
    if (index > 0) branches_[branches_[index].parent].turns.push_back(turn_of_branch(index));
  }
}

void TurnTree::replace_first(const Lane* lane, JobId job) {
  const std::uint32_t line = first();
  std::uint32_t branch = 0;
  for (;;) {
    std::vector<Turn>& turns = branches_[branch].turns;
    const std::uint32_t below = turns.front().branch;
    std::ranges::pop_heap(turns, std::greater<>());
    turns.pop_back();
    if (below == 0) break;
    branch = below;
  }
  const auto push = [&](std::uint32_t into, const Turn& turn) {
    branches_[into].turns.push_back(turn);
    std::ranges::push_heap(branches_[into].turns, std::greater<>());
  };
  if (lane != nullptr) push(branch, turn_of_line(line, *lane, job));
  for (; branch != 0; branch = branches_[branch].parent) {
    if (!branches_[branch].turns.empty()) push(branches_[branch].parent, turn_of_branch(branch));
  }
}

void TurnTree::suppose_first_started() {
  const Lane& lane = *branches_.front().turns.front().lane;
  const Totals& job = lane.verdict().charge.total;
  supposed_[{lane.queue, lane.user}].add(job);
  for (const Queue* level : lane.queue->lineage) supposed_[{level, all_users}].add(job);
}

std::uint32_t TurnTree::branch_of(const Queue* queue) {
  if (queue == nullptr) return 0;
  if (const auto known = branch_by_queue_.find(queue); known != branch_by_queue_.end()) {
    return known->second;
  }
  const std::uint32_t parent = branch_of(queue->parent);
  branches_.push_back({queue, parent});
  return branch_by_queue_[queue] = static_cast<std::uint32_t>(branches_.size() - 1);
}

TurnTree::Turn TurnTree::turn_of_line(std::uint32_t line, const Lane& lane, JobId job) const {
  const Queue& queue = *lane.queue;
  Turn turn{.negated_class_priority = -lane.verdict().rules().priority,
            .job = job,
            .lane = &lane,
            .line = line};
  if (!queue.inherited.shares_by_user) return turn_of_queue(queue, turn);
  std::tie(turn.cost, turn.last_served) = shares_.use_by(
      {&pool_, &queue, lane.user}, lane.verdict().charge.total, supposed(queue, lane.user));
  return turn;
}

TurnTree::Turn TurnTree::turn_of_branch(std::uint32_t branch) const {
  Turn turn = turn_of_queue(*branches_[branch].queue, branches_[branch].turns.front());
  turn.branch = branch;
  return turn;
}

// A guarantee holds against all others, so a job keeps it on its way up.
TurnTree::Turn TurnTree::turn_of_queue(const Queue& queue, Turn first) const {
  const Totals& job = first.lane->verdict().charge.total;
  const Totals& more = supposed(queue, all_users);
  const Prospect prospect = shares_.prospect(pool_, queue, job, more);
  if (!queue.spec.guarantees.empty() && shares_.guarantees().cover(pool_, queue, job, more)) {
    first.lacks_guarantee = false;
  }
  first.standing = prospect.standing;
  first.cost = prospect.cost;
  first.last_served = {};
  return first;
}

const Totals& TurnTree::supposed(const Queue& queue, UserId user) const {
  static const Totals nothing;
  if (supposed_.empty()) return nothing;
  const auto found = supposed_.find(std::pair(&queue, user));
  return found == supposed_.end() ? nothing : found->second;
}

}  // namespace berth::scheduler
