#include "scheduler/queueing/lines.h"

#include <algorithm>

#include "scheduler/queueing/cost_order.h"

namespace berth::scheduler {
namespace {

constexpr Work work_per_catch_up = 200'000;
constexpr std::size_t most_revisions_per_user = 200;
constexpr std::size_t most_revisions_per_step = 2000;

LeastNeeds least_needs_of(const Verdict& verdict) {
  LeastNeeds needs{.top_priority = verdict.rules().priority,
                   .preemptible = verdict.rules().preemptible};
  for (const PoolVerdict& each : verdict.pools) {
    needs.may_grow |= !each.prospects.empty();
    if (each.home() == nullptr) continue;
    for (const Kind& family : each.home()->members.at_least()) {
      LeastNeeds member{.amounts = {family.need[0], family.need[1], family.need[2]}};
      for (const nodedb::NodeGroup* group : family.nodes->groups) member.groups |= bit_of(*group);
      for (const Node* node : family.nodes->included) member.groups |= bit_of(*node->group);
      needs.include(member);
    }
  }
  return needs;
}

LeastNeeds least_needs_of(const Lane& lane) {
  LeastNeeds needs = lane.shape->needs;
  if (lane.expected_seconds != 0) needs.shortest_seconds = lane.expected_seconds;
  return needs;
}

void relist_in(LaneTree& line, Lane& lane, LaneTree::Handle& entry) {
  if (entry != LaneTree::none) line.erase(entry);
  entry = lane.jobs.empty()
              ? LaneTree::none
              : line.insert(lane.in_line(*lane.jobs.begin()), &lane, least_needs_of(lane));
}

bool makes_same_demand(const Verdict& a, const Verdict& b) {
  const auto are_alike = [](const PoolVerdict& one, const PoolVerdict& other) {
    return one.pool == other.pool && one.options.empty() == other.options.empty() &&
           one.groups == other.groups;
  };
  return a.charge.total == b.charge.total && std::ranges::equal(a.pools, b.pools, are_alike);
}

template <typename Item>
std::vector<Item> take_distinct(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
  return std::exchange(items, {});
}

}  // namespace

JobShape& Lines::shape_of(const Job& member, Grouping grouping) {
  PodGroup group = PodGroup::of(parts_.jobs, member);
  if (latest_ == nullptr || latest_->verdict->group != group) {
    const auto [entry, is_new] = shapes_.try_emplace(std::move(group));
    latest_ = &entry->second;
    if (is_new) set_up(*latest_, entry->first, grouping);
  }
  make_current(*latest_);
  return *latest_;
}

bool Lines::insist(const Job& leader, Grouping grouping) {
  if (leader.gang == no_ref || parts_.jobs.key(leader)->topology.wait_seconds == 0) return false;
  bool& is_on = parts_.jobs.wait_of(leader).is_on;
  is_on = true;
  const auto has_options = [](const PoolVerdict& each) { return !each.options.empty(); };
  is_on = std::ranges::any_of(shape_of(leader, grouping).verdict->pools, has_options);
  return is_on;
}

void Lines::set_up(JobShape& shape, const PodGroup& group, Grouping grouping) {
  const std::vector<std::string> labels = group.labels();
  parts_.fleet.watch(labels, 1);
  if (grouping == Grouping::may_change) distinguish(shape, labels);
  shape.in_judging_order = judging_order_.insert(judging_order_.end(), &shape);
  set_verdict(shape, parts_.assigner.verdict_on(group));
  mark_judged(shape);
  emptied_shapes_.push_back(&shape);
}

void Lines::distinguish(JobShape& shape, std::span<const std::string> labels) {
  parts_.work.add(parts_.fleet.distinguish(labels));
  shape.awaits_label = std::ranges::any_of(labels, [&](const std::string& label) {
    return parts_.fleet.labels().tracking(label) == nodedb::Tracking::absent;
  });
}

Lane& Lines::make_lane(const Job& leader, JobShape& shape, std::uint32_t name_stem,
                       std::uint32_t limit_seconds) {
  const Ref ref = lanes_.allocate();
  Lane& lane =
      lanes_[ref] = {ref,       ++lanes_made_, &parts_.queues.of(leader), leader.owner, &shape,
                     name_stem, limit_seconds};
  lane.expected_seconds = parts_.history.expected_seconds(leader, limit_seconds);
  lane.delay_seconds = delay_seconds(parts_.config, *shape.verdict, lane.expected_seconds);
  if (parts_.history.guides_decisions()) {
    std::list<Lane*>& own = revising_order_[lane.user];
    lane.in_revising_order = own.insert(own.end(), &lane);
  }
  return lane;
}

void Lines::join(Job& leader, JobShape& shape) {
  const std::uint32_t stem = parts_.history.guides_decisions() ? parts_.jobs.name_stem(leader) : 0;
  const std::uint32_t limit = limit_seconds(parts_.jobs, leader);
  Lane*& lane = shape.lanes[{parts_.queues.of(leader).id, leader.owner, stem, limit}];
  if (lane == nullptr) lane = &make_lane(leader, shape, stem, limit);
  const Position position = position_in_lane(leader, *shape.verdict);
  const bool is_first = lane->jobs.empty() || position < *lane->jobs.begin();
  lane->jobs.insert(lane->jobs.end(), position);
  if (is_first) relist(*lane);
  leader.lane = lane->self;
  if (shape.waiting++ == 0) count_shape(shape, 1);
  count_jobs(*lane, 1);
  // A lane's second job may be the one that gets a reservation in another pool.
  if (!is_first && lane->jobs.size() > shape.verdict->pools.size()) return;
  for (const PoolVerdict& each : shape.verdict->pools) {
    if (each.fit == Fit::fits) parts_.changes.wake(*each.pool);
  }
}

void Lines::leave(Job& leader) {
  Lane* lane = lane_of(leader);
  if (lane == nullptr) return;
  const Position position = position_in_lane(leader, lane->verdict());
  const bool was_first = position == *lane->jobs.begin();
  if (was_first) {
    lane->jobs.erase(lane->jobs.begin());
    relist(*lane);
  } else {
    BERTH_CHECK(lane->jobs.erase(position) == 1);
  }
  leader.lane = no_ref;
  if (--lane->shape->waiting == 0) count_shape(*lane->shape, -1);
  count_jobs(*lane, -1);
  if (lane->jobs.empty()) emptied_lanes_.push_back(lane->self);
}

void Lines::reprioritize(Job& job, std::uint32_t priority, std::uint32_t promotion) {
  Job& leader = parts_.jobs.leader(job);
  Lane* lane = lane_of(leader);
  if (lane != nullptr)
    BERTH_CHECK(lane->jobs.erase(position_in_lane(leader, lane->verdict())) == 1);
  job.priority = priority;
  if (JobExtras extras = parts_.jobs.extras(job); extras.promotion != promotion) {
    extras.promotion = promotion;
    parts_.jobs.set_extras(job, extras);
  }
  if (lane == nullptr) return;
  lane->jobs.insert(position_in_lane(leader, lane->verdict()));
  relist(*lane);
  for (const PoolVerdict& each : lane->verdict().pools) {
    if (each.options.empty()) continue;
    parts_.changes.usage_changed(*each.pool);
    parts_.changes.wake(*each.pool);
  }
}

void Lines::begin_epoch(const JobShape& shape) {
  for (const PoolVerdict& each : shape.verdict->pools) {
    if (!each.options.empty()) parts_.changes.begin_epoch(*each.pool);
  }
}

void Lines::relist(Lane& lane) {
  QueueLines& lines = lines_[lane.queue->id];
  relist_in(lines.all, lane, lane.listed);
  if (lines.shares_by_user) relist_in(lines.by_user[lane.user], lane, lane.listed_for_user);
}

void Lines::take_turns_from(const Lines& earlier, const Reservations& its_reservations,
                            const Counterparts& same) {
  const auto set = [&](std::uint32_t queue_id, UserId user, Time served) {
    if (const Queue* queue = same.queue(queue_id)) last_served(*queue, same.user(user)) = served;
  };
  for (const auto& [line, served] : earlier.last_served_) {
    const auto [queue_id, user] = line;
    if (user == 0 || earlier.lines_[queue_id].shares_by_user) set(queue_id, user, served);
  }
  for (const auto& [id, held] : its_reservations.all()) set(held.queue->id, held.user, Time{});
  for (const auto& [name, held] : its_reservations.limits().all()) {
    set(held.payer.queue->id, held.payer.user, Time{});
  }
}

void Lines::follow(const Queue& queue) {
  QueueLines& lines = lines_[queue.id];
  if (std::exchange(lines.shares_by_user, queue.inherited.shares_by_user) ==
      queue.inherited.shares_by_user) {
    return;
  }
  lines.by_user.clear();
  lines.all.any_of([&](const ListedLane& listed) {
    Lane& lane = *listed.lane;
    lane.listed_for_user = LaneTree::none;
    if (lines.shares_by_user) relist_in(lines.by_user[lane.user], lane, lane.listed_for_user);
    return false;
  });
}

const LaneTree& Lines::of(const Queue& queue, UserId user) const {
  static const LaneTree nothing;
  const QueueLines& lines = lines_[queue.id];
  if (!lines.shares_by_user) return lines.all;
  const auto own = lines.by_user.find(user);
  return own == lines.by_user.end() ? nothing : own->second;
}

void Lines::revise() {
  for (std::size_t revised = 0; revised < most_revisions_per_step;) {
    const std::optional<UserId> user = parts_.history.take_user_with_news();
    if (!user) return;
    std::list<Lane*>& own = revising_order_[*user];
    for (std::size_t left = std::min(own.size(), most_revisions_per_user); left > 0; --left) {
      revise(*own.front());
      own.splice(own.end(), own, own.begin());
      ++revised;
    }
  }
}

void Lines::revise(Lane& lane) {
  if (lane.jobs.empty()) return;
  parts_.work.add(4);
  const std::uint32_t seconds =
      parts_.history.expected_seconds(parts_.jobs[lane.jobs.begin()->ref], lane.limit_seconds);
  if (std::exchange(lane.expected_seconds, seconds) == seconds) return;
  lane.delay_seconds = delay_seconds(parts_.config, lane.verdict(), seconds);
  relist(lane);
  for (const PoolVerdict& each : lane.verdict().pools) {
    if (each.options.empty()) continue;
    parts_.changes.usage_changed(*each.pool);
    parts_.changes.wake(*each.pool);
  }
}

void Lines::tidy() {
  for (const Ref ref : take_distinct(emptied_lanes_)) {
    Lane& lane = lanes_[ref];
    if (!lane.jobs.empty()) continue;
    lane.shape->lanes.erase({lane.queue->id, lane.user, lane.name_stem, lane.limit_seconds});
    if (parts_.history.guides_decisions()) revising_order_[lane.user].erase(lane.in_revising_order);
    auto& by_user = lines_[lane.queue->id].by_user;
    if (const auto own = by_user.find(lane.user); own != by_user.end() && own->second.empty()) {
      by_user.erase(own);
    }
    emptied_shapes_.push_back(lane.shape);
    lanes_.free(ref);
  }
  for (JobShape* shape : take_distinct(emptied_shapes_)) {
    if (!shape->lanes.empty()) continue;
    if (latest_ == shape) latest_ = nullptr;
    parts_.fleet.watch(shape->verdict->group.labels(), -1);
    judging_order_.erase(shape->in_judging_order);
    shapes_.erase(shapes_.find(shape->verdict->group));
  }
}

void Lines::catch_up() {
  if (is_behind()) {
    parts_.changes.conditions_changed();
    const Work start = parts_.work.total();
    while (!judging_order_.empty() && !is_current(*judging_order_.front())) {
      if (parts_.work.since(start) > work_per_catch_up) return;
      JobShape& shape = *judging_order_.front();
      if (shape.awaits_label) distinguish(shape, shape.verdict->group.labels());
      make_current(shape);
    }
    parts_.fleet.collect_garbage();
  }
  caught_up_at_ = parts_.fleet.revision();
}

void Lines::make_current(JobShape& shape) {
  if (is_current(shape)) return;
  if (!parts_.judge.still_holds(*shape.verdict, std::max(shape.judged_at, caught_up_at_))) {
    set_verdict(shape, parts_.assigner.verdict_on(shape.verdict->group));
  }
  mark_judged(shape);
}

void Lines::mark_judged(JobShape& shape) {
  parts_.work.add();
  shape.judged_at = parts_.fleet.revision();
  judging_order_.splice(judging_order_.end(), judging_order_, shape.in_judging_order);
}

void Lines::set_verdict(JobShape& shape, VerdictPtr verdict) {
  const LeastNeeds needs = least_needs_of(*verdict);
  const bool moves_lanes =
      shape.waiting > 0 && (needs != shape.needs || !makes_same_demand(*shape.verdict, *verdict));
  if (shape.waiting > 0) count_shape(shape, -1);
  if (moves_lanes) {
    for (const auto& [name, lane] : shape.lanes) count_jobs(*lane, -std::ssize(lane->jobs));
  }
  shape.verdict = std::move(verdict);
  shape.needs = needs;
  shape.memories.assign(shape.verdict->option_count, FitMemory());
  if (shape.waiting > 0) count_shape(shape, 1);
  if (!moves_lanes) return;
  parts_.work.add(4 * shape.lanes.size());
  for (const auto& [name, lane] : shape.lanes) {
    count_jobs(*lane, std::ssize(lane->jobs));
    lane->delay_seconds = delay_seconds(parts_.config, *shape.verdict, lane->expected_seconds);
    relist(*lane);
  }
}

VerdictPtr Lines::verdict_of(const Job& member) {
  Lane* lane = lane_of(parts_.jobs.leader(member));
  if (lane == nullptr) return parts_.assigner.verdict_on(PodGroup::of(parts_.jobs, member));
  make_current(*lane->shape);
  return lane->shape->verdict;
}

Position Lines::position_of(const Job& leader, const Verdict& verdict) const {
  const Position position = position_in_lane(leader, verdict);
  return leader.lane == no_ref ? position : lanes_[leader.lane].in_line(position);
}

Position Lines::position_in_lane(const Job& leader, const Verdict& verdict) const {
  Position position{-verdict.rules().priority, UINT32_MAX, leader.priority, leader.self, leader.id};
  for (const Ref ref : parts_.jobs.unit(leader)) {
    const Job& member = parts_.jobs[ref];
    position.priority = std::min(position.priority, member.priority);
    position.inverted_promotion =
        std::min(position.inverted_promotion, ~parts_.jobs.extras(member).promotion);
  }
  return position;
}

void Lines::count_shape(JobShape& shape, int sign) {
  for (const PoolVerdict& each : shape.verdict->pools) {
    if (each.options.empty()) continue;
    parts_.demand.count_priority(*each.pool, shape.verdict->rules().priority, sign);
    for (const Kind& kind : each.options.front().members.kinds()) {
      parts_.demand.count_size(*each.pool, kind.need, sign);
    }
    if (!each.options.back().is_guest) continue;
    if (sign > 0) {
      guests_[each.pool->id].insert(&shape);
    } else {
      guests_[each.pool->id].erase(&shape);
    }
  }
}

void Lines::count_jobs(const Lane& lane, std::int64_t units) {
  for (const PoolVerdict& each : lane.verdict().pools) {
    if (each.options.empty()) continue;
    parts_.demand.count_jobs({each.pool, lane.queue, lane.user}, each.groups, lane.verdict().charge,
                             units);
  }
}

}  // namespace berth::scheduler
