#include "scheduler/lines.h"

#include <algorithm>

namespace berth::scheduler {

namespace {

Wants wants_of(const Verdict& verdict) {
  const PriorityClass& rules = verdict.job_class->rules;
  Wants wants{.top_priority = rules.priority, .preemptible = rules.preemptible};
  for (const PoolVerdict& each : verdict.pools) {
    if (each.home() == nullptr) continue;
    for (const nodedb::GangPart& part : each.home()->parts) {
      Wants member{.least = {part.need[0], part.need[1], part.need[2]}};
      for (const nodedb::NodeGroup* group : part.nodes.groups) member.groups |= bit_of(*group);
      for (const Node* node : part.nodes.included) member.groups |= bit_of(*node->group);
      wants.include(member);
    }
  }
  return wants;
}

Wants wants_of_lane(const Lane& lane) {
  Wants wants = lane.shape->wants;
  if (lane.deadline_seconds != 0) wants.shortest_seconds = lane.deadline_seconds;
  return wants;
}

}  // namespace

bool Lines::catch_up() {
  if (!is_behind()) return false;
  for (const auto& [ask, shape] : shapes_) assigner_.prepare(ask);
  layout_ = site_.fleet.layout();
  site_.measure_pools();
  for (auto& [ask, shape] : shapes_) {
    for (const auto& [name, lane] : shape.lanes) count(*lane, -std::ssize(lane->jobs));
    enrol(shape, false);
    judge(shape, ask);
    for (const auto& [name, lane] : shape.lanes) count(*lane, std::ssize(lane->jobs));
  }
  for (Queue& queue : site_.queues()) queue.lanes.rejudge(wants_of_lane);
  site_.unsettle();
  return true;
}

Ask Lines::ask_of(const Job& member) const {
  const jobdb::Gang* gang = jobs_.gang(member);
  if (gang == nullptr) return {.parts = {{jobs_.key(member)}}};
  std::vector<KeyPtr> keys;
  keys.reserve(gang->members.size());
  for (const Ref ref : gang->members) keys.push_back(jobs_.key(jobs_[ref]));
  return Ask::of(keys, gang->spec->uniformity_label);
}

Place Lines::place_of(const Job& leader, const Verdict& verdict) const {
  Place place{-verdict.job_class->rules.priority, leader.priority, leader.id, leader.self};
  for (const Ref ref : jobs_.unit(leader)) {
    place.priority = std::min(place.priority, jobs_[ref].priority);
  }
  return place;
}

std::uint32_t Lines::deadline_of(const Job& member) const {
  std::uint32_t longest = 0;
  for (const Ref ref : jobs_.unit(member)) {
    if (jobs_[ref].deadline_seconds == 0) return 0;
    longest = std::max(longest, jobs_[ref].deadline_seconds);
  }
  return longest;
}

Shape& Lines::shape_of(const Job& member) {
  Ask ask = ask_of(member);
  if (latest_ != nullptr && latest_->verdict->ask == ask) return *latest_;
  const auto [entry, is_new] = shapes_.try_emplace(std::move(ask));
  Shape& shape = entry->second;
  if (is_new) {
    judge(shape, entry->first);
    emptied_shapes_.push_back(&shape);
  }
  return *(latest_ = &shape);
}

void Lines::join(Job& leader, Shape& shape) {
  Queue& queue = site_.queue(jobs_.queue_id(leader));
  const std::uint32_t deadline = deadline_of(leader);
  Lane*& lane = shape.lanes[{queue.id, deadline}];
  if (lane == nullptr) {
    const Ref ref = lanes_.allocate();
    lane = &(lanes_[ref] = {ref, &queue, &shape, deadline});
  }
  const Place place = place_of(leader, *shape.verdict);
  const bool is_first = lane->jobs.empty() || place < *lane->jobs.begin();
  if (is_first) {
    if (!lane->jobs.empty()) queue.lanes.erase(*lane->jobs.begin());
    queue.lanes.insert(place, lane, wants_of_lane(*lane));
  }
  lane->jobs.insert(lane->jobs.end(), place);
  leader.lane = lane->self;
  count(*lane, 1);
  // A lane's second job may be the one that gets a reservation in another pool.
  if (!is_first && lane->jobs.size() > shape.verdict->pools.size()) return;
  for (const PoolVerdict& each : shape.verdict->pools) each.pool->dirty |= each.fit == Fit::fits;
}

void Lines::leave(Job& leader) {
  Lane* lane = lane_of(leader);
  if (lane == nullptr) return;
  const Place place = place_of(leader, lane->verdict());
  const bool was_first = place == *lane->jobs.begin();
  BERTH_CHECK(lane->jobs.erase(place) == 1);
  leader.lane = no_ref;
  count(*lane, -1);
  if (was_first) lane->queue->lanes.erase(place);
  if (lane->jobs.empty()) {
    emptied_lanes_.push_back(lane->self);
  } else if (was_first) {
    lane->queue->lanes.insert(*lane->jobs.begin(), lane, wants_of_lane(*lane));
  }
}

void Lines::tidy() {
  const auto drain = [](auto& items) {
    std::ranges::sort(items);
    items.erase(std::unique(items.begin(), items.end()), items.end());
    return std::exchange(items, {});
  };
  for (const Ref ref : drain(emptied_lanes_)) {
    Lane& lane = lanes_[ref];
    if (!lane.jobs.empty()) continue;
    lane.shape->lanes.erase({lane.queue->id, lane.deadline_seconds});
    emptied_shapes_.push_back(lane.shape);
    lanes_.free(ref);
  }
  for (Shape* shape : drain(emptied_shapes_)) {
    if (!shape->lanes.empty()) continue;
    if (latest_ == shape) latest_ = nullptr;
    enrol(*shape, false);
    shapes_.erase(shapes_.find(shape->verdict->ask));
  }
}

void Lines::judge(Shape& shape, const Ask& ask) {
  shape.verdict = assigner_.judge(ask);
  shape.wants = wants_of(*shape.verdict);
  enrol(shape, true);
}

void Lines::enrol(Shape& shape, bool enrolled) {
  const int sign = enrolled ? 1 : -1;
  for (const PoolVerdict& each : shape.verdict->pools) {
    if (each.options.empty()) continue;
    each.pool->waiting_priorities.count(shape.wants.top_priority, sign);
    for (const nodedb::GangPart& part : each.options.front().parts) {
      each.pool->sizes.count(part.need, sign);
    }
    if (enrolled) {
      each.pool->waiting.emplace(&shape, &each);
    } else {
      each.pool->waiting.erase(&shape);
    }
  }
}

void Lines::count(const Lane& lane, std::int64_t jobs) {
  const Verdict& verdict = lane.verdict();
  for (const PoolVerdict& each : verdict.pools) {
    if (each.options.empty()) continue;
    Pool& pool = *each.pool;
    count_queued(pool.account(*lane.queue), verdict, jobs);
    // Demand moves entitlements, and with them who may preempt whom.
    ++pool.changes;
    pool.dirty |= !pool.evictable.empty();
  }
}

}  // namespace berth::scheduler
