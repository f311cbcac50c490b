#include "scheduler/sharing/division.h"

#include <algorithm>
#include <ranges>

namespace berth::scheduler {

void Division::begin(std::vector<Stock> stocks, std::span<const Queue* const> queues) {
  for (const Member& member : members()) places_[member.queue->id] = 0;
  stocks_ = std::move(stocks);
  members_.assign(1, {.share = {.fair_share = 1}});
  for (const Queue* queue : queues) {
    if (places_.size() <= queue->id) places_.resize(queue->id + 1);
    places_[queue->id] = static_cast<std::uint32_t>(members_.size());
    members_.push_back({queue, queue->parent == nullptr ? 0 : places_[queue->parent->id]});
  }
  portions_.assign(members_.size() * stocks_.size(), {});
  for (std::size_t stock = 0; stock < stocks_.size(); ++stock) {
    portions_[stock].ceiling = stocks_[stock].supply;
  }
}

void Division::divide() {
  for (Member& member : members() | std::views::reverse) sum_demand(member);
  for (std::span<Member> rest = members(); !rest.empty();) {
    const auto is_sibling = [&](const Member& each) { return each.parent == rest.front().parent; };
    const std::span<Member> siblings(rest.begin(), std::ranges::find_if_not(rest, is_sibling));
    weigh(siblings);
    for (std::size_t stock = 0; stock < stocks_.size(); ++stock) fill(siblings, stock);
    rest = rest.subspan(siblings.size());
  }
  const auto has_floor = [](const Portion& portion) { return portion.floor > 0; };
  const bool is_plain =
      members_.back().parent == 0 && std::ranges::none_of(portions(members_.front()), has_floor);
  for (Member& member : members() | std::views::reverse) {
    if (is_plain) join_ceilings(portions(member));
    sum_share(member);
  }
}

void Division::sum_demand(Member& member) {
  const std::span<Portion> own = portions(member);
  for (std::size_t stock = 0; stock < own.size(); ++stock) cut_demand(own, stock, own[stock].limit);
  member.share.capped_demand = dominant_share([&](std::size_t stock) { return own[stock].wanted; });
  if (member.queue->is_leaf()) cut_demand_to_supply(own);
  if (!member.queue->spec.guarantees.empty()) set_floors(own);
  const std::span<Portion> above = portions(members_[member.parent]);
  for (std::size_t stock = 0; stock < own.size(); ++stock) {
    own[stock].floor = std::min(own[stock].floor, own[stock].wanted);
    above[stock].wanted += own[stock].wanted;
    above[stock].wanted_with_devices += own[stock].wanted_with_devices;
    above[stock].floor += own[stock].floor;
  }
}

// The jobs that a limit keeps out want nothing else either. A limit on a device keeps out only jobs
// with devices.
void Division::cut_demand(std::span<Portion> portions, std::size_t stock, double limit) const {
  if (portions[stock].wanted <= limit) return;
  const double kept = limit / portions[stock].wanted;
  for (Portion& portion : portions) {
    const double others =
        stocks_[stock].is_device ? std::max(portion.wanted - portion.wanted_with_devices, 0.0) : 0;
    portion.wanted =
        std::max(others + (portion.wanted - others) * kept, std::min(portion.wanted, portion.held));
    portion.wanted_with_devices *= kept;
  }
  portions[stock].wanted = limit;
}

// However long its line, a queue contends for no more CPUs than go with all the devices, and for no
// more pod slots than go with all the rest.
void Division::cut_demand_to_supply(std::span<Portion> portions) const {
  for (std::size_t stock = 0; stock < stocks_.size(); ++stock) {
    if (stocks_[stock].is_device) cut_demand(portions, stock, stocks_[stock].supply);
  }
  double kept = 1;
  Portion* pods = nullptr;
  for (std::size_t stock = 0; stock < stocks_.size(); ++stock) {
    if (!stocks_[stock].is_shown()) {
      pods = &portions[stock];
    } else if (portions[stock].wanted > stocks_[stock].supply) {
      kept = std::min(kept, stocks_[stock].supply / portions[stock].wanted);
    }
  }
  if (pods != nullptr)
    pods->wanted = std::max(pods->wanted * kept, std::min(pods->wanted, pods->held));
}

// A guarantee of one resource is of no use without the rest of what its jobs ask for, of which it
// brings at most the same part of the pool.
void Division::set_floors(std::span<Portion> portions) const {
  for (std::size_t stock = 0; stock < stocks_.size(); ++stock) {
    Portion& guaranteed = portions[stock];
    if (guaranteed.promised <= 0 || guaranteed.wanted <= 0) continue;
    guaranteed.floor = std::max(guaranteed.floor, guaranteed.promised);
    const double part = std::min(1.0, guaranteed.promised / guaranteed.wanted);
    const bool is_device = stocks_[stock].is_device;
    for (std::size_t other = 0; other < stocks_.size(); ++other) {
      Portion& rest = portions[other];
      if (rest.promised >= 0 || (stocks_[other].is_device && !is_device)) continue;
      const double in_proportion =
          stocks_[other].is_shown()
              ? guaranteed.promised / stocks_[stock].size * stocks_[other].size
              : unlimited;
      const double needed = part * (is_device ? rest.wanted_with_devices : rest.wanted);
      rest.floor = std::max(rest.floor, std::min(needed, in_proportion));
    }
  }
}

// A queue that has lately held just its share by weight has a quarter of the weight of a newcomer.
void Division::weigh(std::span<Member> siblings) const {
  double total = 0;
  for (const Member& member : siblings) total += member.queue->weight();
  for (Member& member : siblings) {
    Share& share = member.share;
    share.fair_share = members_[member.parent].share.fair_share * member.queue->weight() / total;
    const double handicap = share.past > 0 ? 1 + share.past / share.fair_share : 1;
    member.weight =
        std::max(member.queue->weight() / handicap / handicap, std::numeric_limits<double>::min());
  }
}

void Division::fill(std::span<Member> siblings, std::size_t stock) {
  const Portion& parent = portions(members_[siblings.front().parent])[stock];
  double left = std::min(parent.ceiling, parent.limit);
  double wanted = 0;
  double floors = 0;
  for (const Member& member : siblings) {
    Portion& portion = portions(member)[stock];
    wanted += portion.wanted;
    floors += portion.floor;
    portion.ceiling = unlimited;
    portion.entitlement = portion.wanted;
  }
  if (wanted <= left + stocks_[stock].tolerance()) return;

  const double met = floors > left ? left / floors : 1;
  left = std::max(left - floors, 0.0);
  claimants_.clear();
  for (const Member& member : siblings) {
    Portion& portion = portions(member)[stock];
    portion.floor *= met;
    claimants_.push_back(
        {(portion.wanted - portion.floor) / member.weight, member.weight, 0, &portion});
  }
  std::ranges::sort(claimants_, {},
                    [](const Claimant& each) { return std::pair(each.level, each.weight); });
  // Summed from the back, since subtracting a huge weight would lose the small ones.
  double weight = 0;
  for (Claimant& each : claimants_ | std::views::reverse)
    each.weight_from_here = weight += each.weight;
  auto first_unsated = claimants_.begin();
  for (; first_unsated + 1 != claimants_.end() &&
         first_unsated->level * first_unsated->weight_from_here <= left;
       ++first_unsated) {
    left -= first_unsated->portion->wanted - first_unsated->portion->floor;
  }
  for (const Claimant& each : claimants_) {
    Portion& portion = *each.portion;
    portion.ceiling =
        portion.floor + std::max(left, 0.0) * each.weight / first_unsated->weight_from_here;
    portion.entitlement = std::min(portion.ceiling, portion.wanted);
  }
}

// Plain dominant resource fairness: a queue that wants much memory and few CPUs comes first only up
// to the share that a queue which wants CPUs can have of those.
void Division::join_ceilings(std::span<Portion> portions) const {
  double least = unlimited;
  for (std::size_t stock = 0; stock < stocks_.size(); ++stock) {
    if (portions[stock].wanted <= 0 || !stocks_[stock].is_shown()) continue;
    if (stocks_[stock].is_device || stocks_[stock].supply <= 0) return;
    least = std::min(least, portions[stock].ceiling / stocks_[stock].supply);
  }
  for (std::size_t stock = 0; stock < stocks_.size(); ++stock) {
    if (portions[stock].wanted <= 0 || !stocks_[stock].is_shown()) continue;
    portions[stock].ceiling = std::min(portions[stock].ceiling, least * stocks_[stock].supply);
  }
}

void Division::sum_share(Member& member) {
  const std::span<Portion> own = portions(member);
  double times = unlimited;
  for (const Portion& portion : own) {
    if (portion.wanted > 0) times = std::min(times, portion.ceiling / portion.wanted);
  }
  const std::span<Portion> above = portions(members_[member.parent]);
  for (std::size_t stock = 0; stock < own.size(); ++stock) {
    if (member.queue->is_leaf()) own[stock].usable = own[stock].wanted * std::min(times, 1.0);
    above[stock].usable += own[stock].usable;
  }
  member.share.entitlement = dominant_share([&](std::size_t stock) { return own[stock].usable; });
  member.share.ceiling = times == unlimited ? unlimited : dominant_share([&](std::size_t stock) {
    return own[stock].wanted * times;
  });
}

std::size_t Division::bottleneck(const Member& member, const Totals& job) const {
  const std::span<const Portion> own = portions(member);
  const std::span<const Portion> above = portions(members_[member.parent]);
  std::size_t found = 0;
  std::pair<bool, double> scarcest{};
  for (std::size_t stock = 0; stock < stocks_.size(); ++stock) {
    const auto asked = static_cast<double>(job[stocks_[stock].slot]);
    if (asked == 0) continue;
    const double divided =
        std::min({above[stock].ceiling, above[stock].limit, stocks_[stock].supply});
    const std::pair scarcity(own[stock].ceiling != unlimited, asked / std::max(divided, 1.0));
    if (scarcity <= scarcest) continue;
    scarcest = scarcity;
    found = stock;
  }
  return found;
}

}  // namespace berth::scheduler
