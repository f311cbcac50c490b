#include "scheduler/decision/lane_filter.h"

#include <algorithm>

namespace berth::scheduler {

LaneFilter::LaneFilter(const Pool& pool, const Decider::Parts& rules, const ChangeTracker& changes,
                       const Lines& lines, WorkMeter& work)
    : pool_(pool),
      rules_(rules),
      changes_(changes),
      work_(work),
      are_groups_outdated_(lines.is_behind()) {
  for (const auto& [signature, group] : pool.nodes->groups()) groups_ |= bit_of(group);
}

bool LaneFilter::may_belong(const Queue& queue, const LeastNeeds& needs) {
  work_.add();
  if ((are_groups_outdated_ ? needs.groups : needs.groups & groups_) == 0) return false;
  const bool may_threaten = !needs.preemptible && rules_.guarantees.exist();
  if (!queue.inherited.has_caps && !queue.inherited.has_budgets && !may_threaten) return true;
  Totals least;
  least.add(needs.need());
  if (rules_.budgets.find_spent(queue, least)) return false;
  if (may_threaten && rules_.guarantees.find_threatened(pool_, queue, least)) return false;
  const std::optional<Cap> cap = rules_.caps.find_exceeded(pool_, queue, least);
  return !cap || rules_.victims.may_preempt_under(*cap, queue, needs.top_priority, least);
}

bool LaneFilter::may_start(const Queue& queue, LeastNeeds needs) {
  if (!may_belong(queue, needs)) return false;
  if (are_groups_outdated_) needs.groups = groups_;
  return has_room(needs, nodedb::Access::open) ||
         (rules_.backfill.may_have_access(pool_, queue, needs) &&
          has_room(needs, nodedb::Access::reserved)) ||
         rules_.victims.may_preempt(pool_, queue, needs);
}

bool LaneFilter::may_reserve_limit(const Queue& queue, const LeastNeeds& needs,
                                   const LimitReserver& reserver) {
  if ((needs.groups & groups_) == 0 || (!queue.inherited.has_caps && !rules_.guarantees.exist()))
    return false;
  Totals least;
  least.add(needs.need());
  if (rules_.budgets.find_spent(queue, least)) return false;
  if (const std::optional<Cap> cap = rules_.caps.find_exceeded(pool_, queue, least)) {
    return least[cap->slot] <= cap->limit && reserver.is_open(cap->name(), needs.top_priority);
  }
  return !needs.preemptible &&
         reserver.is_open(LimitName::unguaranteed_room_of(pool_), needs.top_priority) &&
         rules_.guarantees.find_threatened(pool_, queue, least);
}

bool LaneFilter::may_reserve_nodes(const LeastNeeds& needs) const {
  return std::ranges::any_of(territory_, [&](const auto& group) {
    return (group.first & needs.groups) != 0 && group.second.covers(needs.need());
  });
}

void LaneFilter::set_territory(const Territory& territory) {
  territory_.clear();
  work_.add(pool_.nodes->groups().size());
  for (const auto& [signature, group] : pool_.nodes->groups()) {
    if (auto largest = territory.largest_in(group))
      territory_.emplace_back(bit_of(group), *std::move(largest));
  }
}

bool LaneFilter::has_room(const LeastNeeds& needs, nodedb::Access access) {
  auto& refused = refused_.at(static_cast<std::size_t>(access));
  const Version version = changes_.of(pool_).room;
  if (refused && refused->second == version &&
      (needs.shortest_seconds >= refused->first.shortest_seconds ||
       rules_.capacity.maintenance().windows().empty()) &&
      (needs.groups & ~refused->first.groups) == 0 &&
      std::ranges::equal(needs.amounts, refused->first.amounts, std::greater_equal<>())) {
    return false;
  }
  const Amounts need = needs.need();
  const Time ends = rules_.capacity.now() + std::chrono::seconds(needs.shortest_seconds);
  for (const auto& [signature, group] : pool_.nodes->groups()) {
    if (ends <= group.closes_at && (bit_of(group) & needs.groups) != 0 &&
        group.index(access).has_room(need) &&
        rules_.capacity.availability(*group.cluster, {}) == Availability::open) {
      return true;
    }
  }
  refused = {needs, version};
  return false;
}

}  // namespace berth::scheduler
