#include "scheduler/procession.h"

#include <algorithm>

namespace berth::scheduler {

Procession::Procession(Pool& pool, Filter filter) : pool_(pool), filter_(std::move(filter)) {
  for (const std::unique_ptr<Account>& account : pool.accounts) {
    if (!account || account->queued_jobs == 0 || account->queue->spec.cordoned) continue;
    walkers_.push_back({account.get()});
    schedule_turn(walkers_.size() - 1);
  }
}

Procession::Procession(Pool& pool, const std::vector<Lane*>& lanes, bool shortest_first)
    : pool_(pool), shortest_first_(shortest_first) {
  absl::flat_hash_map<const Queue*, std::size_t> walker_of;
  for (Lane* lane : lanes) {
    const auto [entry, is_new] = walker_of.try_emplace(lane->queue, walkers_.size());
    if (is_new) walkers_.push_back({&pool.account(*lane->queue)});
    pick(walkers_[entry->second], *lane);
  }
  for (std::size_t walker = 0; walker < walkers_.size(); ++walker) schedule_turn(walker);
}

void Procession::advance(bool started) {
  const Turn done = turns_.front();
  skip_queue();
  if (started && !filter_) pick(walkers_[done.walker], *done.lane);
  schedule_turn(done.walker);
}

void Procession::skip_queue() {
  std::ranges::pop_heap(turns_, std::greater<>());
  turns_.pop_back();
}

void Procession::pick(Walker& walker, Lane& lane) const {
  if (lane.jobs.empty()) return;
  const Place& first = *lane.jobs.begin();
  // An unknown length, zero, wraps around to the longest.
  const std::uint32_t length = shortest_first_ ? lane.deadline_seconds - 1 : 0;
  walker.picks.push_back({first.negated_class_priority, length, first, &lane});
  std::ranges::push_heap(walker.picks, std::greater<>());
}

Lane* Procession::next_lane(Walker& walker) {
  if (!filter_) {
    if (walker.picks.empty()) return nullptr;
    std::ranges::pop_heap(walker.picks, std::greater<>());
    Lane* lane = walker.picks.back().lane;
    walker.picks.pop_back();
    return lane;
  }
  // A lane whose first job has left is now listed further on, so it comes round again.
  const LaneTree::Filter passes = [&](const Wants& wants) {
    return filter_(*walker.account, wants);
  };
  const LaneTree& lanes = walker.account->queue->lanes;
  while (const auto* listing = lanes.next(walker.after ? &*walker.after : nullptr, passes)) {
    walker.after = listing->first;
    if (listing->second->verdict().home_in(pool_) != nullptr) return listing->second;
  }
  return nullptr;
}

void Procession::schedule_turn(std::size_t walker) {
  Lane* lane = next_lane(walkers_[walker]);
  if (lane == nullptr) return;
  const Place& first = *lane->jobs.begin();
  const Prospect prospect = prospect_of(pool_, *walkers_[walker].account, lane->verdict().total);
  turns_.push_back({first.negated_class_priority, prospect.standing,
                    prospect.share * lane->queue->spec.priority_factor, first.job, lane, walker});
  std::ranges::push_heap(turns_, std::greater<>());
}

}  // namespace berth::scheduler
