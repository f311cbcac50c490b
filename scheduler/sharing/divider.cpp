#include "scheduler/sharing/divider.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// Each costs as much as the whole pool does.
constexpr std::size_t most_parts = 32;

bool has_group(const GroupIds* groups, std::uint32_t id) {
  return groups == nullptr || std::ranges::binary_search(*groups, id);
}

double to_double(Wide amount) {
  // The conversion of all 128 bits is a call into the runtime.
  const auto narrow = static_cast<std::int64_t>(amount);
  return narrow == amount ? static_cast<double>(narrow) : static_cast<double>(amount);
}

// How far over its entitlements a queue is, and whether it would be whole without `least_need`.
struct Excess {
  double share = -unlimited;
  bool is_over = false;
  bool has_spare_run = false;
};

Excess excess_of(const Contest& contest, const Queue& queue, double protected_fraction) {
  const Division& division = contest.division;
  const std::span<const Division::Portion> portions = division.portions(*division.find(queue.id));
  Excess excess;
  for (std::size_t index = 0; index < portions.size(); ++index) {
    const Division::Stock& stock = division.stocks()[index];
    const Division::Portion& portion = portions[index];
    if (portion.held <= 0) continue;
    const double over = portion.held - portion.entitlement;
    excess.share = std::max(excess.share, over / stock.size);
    excess.is_over |= portion.held > protected_fraction * portion.entitlement + stock.tolerance();
    excess.has_spare_run |= over > stock.tolerance() &&
                            over >= to_double(contest.least_need[stock.slot]) - stock.tolerance();
  }
  return excess;
}

}  // namespace

void Divider::divide(const Pool& pool, Contests& contests) {
  list_active_queues(pool);
  list_usable_groups(pool);
  list_confined_jobs(pool);
  sizes_ = from_.runs.on(pool).evictable_sizes.bounds();
  if (const auto waiting = from_.demand.on(pool).sizes.bounds(); waiting && sizes_) {
    sizes_->least.lower_to(waiting->least);
    sizes_->most.raise_to(waiting->most);
  }

  contests.whole.pool = &pool;
  hold(contests.whole);
  contests.preemptible = find_over_share(contests.whole, from_.guarantees.exist());
  contests.parts.clear();
  if (!sizes_ || active_.size() < 2 || pool.config.disable_fairshare_scheduling) return;
  for (const Confined& jobs : confined_) {
    auto& [groups, part] = *contests.parts.try_emplace(*jobs.groups).first;
    part = {&pool, &groups};
    hold(part);
    find_over_share(part, /*wants_all=*/false);
  }
}

void Divider::list_active_queues(const Pool& pool) {
  active_.clear();
  bool is_flat = true;
  from_.usage.accounts(pool).for_each([&](const Account& account) {
    if (!account.is_active()) return;
    active_.push_back(account.queue);
    is_flat = is_flat && account.queue->parent == nullptr;
  });
  if (is_flat) return;
  std::erase_if(active_, [](const Queue* queue) { return queue->parent != nullptr; });
  for (std::size_t next = 0; next < active_.size(); ++next) {
    for (const auto& [id, child] : active_[next]->children) {
      if (from_.usage.account(pool, *child).is_active()) active_.push_back(child);
    }
  }
}

// Tainted nodes count only while a job runs on them or waits for them.
void Divider::list_usable_groups(const Pool& pool) {
  usable_.clear();
  for (const auto& [signature, group] : pool.nodes->groups()) {
    if (!group.is_tainted() || from_.demand.is_sought(pool, group)) {
      usable_.push_back(&group);
    }
  }
}

void Divider::list_confined_jobs(const Pool& pool) {
  confined_.clear();
  for (const auto& [groups, queued] : from_.demand.on(pool).by_nodes) {
    if (groups.empty() || groups.size() >= usable_.size()) continue;
    confined_.push_back({&groups, &queued, supply_of(pool, &groups)});
    if (confined_.size() == most_parts) return;
  }
}

// Closed nodes and foreign pods are not there to be divided. Nothing that a round does may move
// this figure, or the entitlements would chase the evictions that they cause.
Totals Divider::supply_of(const Pool& pool, const GroupIds* groups) const {
  if (!pool.has_nodes()) return pool.capacity;
  const auto& occupied = from_.runs.on(pool).occupied_by_group;
  Totals supply;
  for (const nodedb::NodeGroup* group : usable_) {
    if (!has_group(groups, group->id)) continue;
    supply.add(from_.capacity.unused(*group));
    if (const auto held = occupied.find(group->id); held != occupied.end())
      supply.add(held->second);
  }
  for (const Slot slot : from_.capacity.floating_slots()) supply.set(slot, pool.capacity[slot]);
  return supply;
}

std::vector<Division::Stock> Divider::stocks_of(const Contest& contest) const {
  const Pool& pool = *contest.pool;
  Totals size = pool.capacity;
  if (pool.has_nodes()) size.subtract(pool.nodes->capacity());
  for (const nodedb::NodeGroup* group : usable_) size.add(group->capacity);
  const Totals supply = supply_of(pool, contest.groups);
  std::vector<Division::Stock> stocks;
  for (const Slot slot : pool.shared_slots) {
    const bool has_no_pod_limit =
        slot == nodedb::pods_slot && supply[slot] >= nodedb::boundless / 2;
    if (size[slot] <= 0 || has_no_pod_limit) continue;
    stocks.push_back({slot, to_double(size[slot]),
                      to_double(std::clamp<Wide>(supply[slot], 0, size[slot])),
                      std::ranges::count(pool.device_slots, slot) > 0});
  }
  if (sizes_ && sizes_->least == sizes_->most && !has_room_for(contest, sizes_->least)) {
    leave_out_scraps(contest, stocks);
  }
  return stocks;
}

// Jobs of one size leave the same scrap on every node, which no queue could ever be given.
void Divider::leave_out_scraps(const Contest& contest, std::vector<Division::Stock>& stocks) const {
  const auto scarcity = [&](const Division::Stock& stock) {
    return static_cast<double>(sizes_->least[stock.slot]) / std::max(stock.supply, 1.0);
  };
  const auto scarcest = std::ranges::max_element(stocks, {}, scarcity);
  if (scarcest == stocks.end() || scarcity(*scarcest) == 0) return;
  Wide held = contest.groups == nullptr ? from_.usage.allocated(*contest.pool)[scarcest->slot] : 0;
  for (const Queue* queue : active_) {
    if (contest.groups == nullptr || queue->parent != nullptr) break;
    held +=
        from_.usage.account(*contest.pool, *queue).allocated_on(*contest.groups)[scarcest->slot];
  }
  scarcest->supply = std::min(scarcest->supply, to_double(held));
}

bool Divider::has_room_for(const Contest& contest, const Amounts& need) const {
  const auto group_has_room = [&](const nodedb::NodeGroup* group) {
    return has_group(contest.groups, group->id) &&
           from_.capacity.availability(*group->cluster, {}) != Availability::closed &&
           (group->open.has_room(need) || group->reserved.has_room(need));
  };
  const auto will_have_room = [&](const auto& entry) {
    const Node& node = *entry.second.node;
    Room room = node.room();
    room.give_back(entry.second.leaving);
    return room.for_one_pod().covers(need) && has_group(contest.groups, node.group->id);
  };
  return std::ranges::any_of(usable_, group_has_room) ||
         std::ranges::any_of(from_.runs.on(*contest.pool).emptying, will_have_room);
}

void Divider::hold(Contest& contest) {
  contest.division.begin(stocks_of(contest), active_);
  for (Division::Member& member : contest.division.members()) enter(contest, member);
  discount_confined_jobs(contest);
  contest.division.divide();
}

void Divider::enter(Contest& contest, Division::Member& member) const {
  const Pool& pool = *contest.pool;
  const Queue& queue = *member.queue;
  const Account& account = from_.usage.account(pool, queue);
  Division& division = contest.division;
  const std::vector<Division::Stock>& stocks = division.stocks();
  const Totals held_on_part =
      contest.groups == nullptr ? Totals() : account.allocated_on(*contest.groups);
  const Totals& held = contest.groups == nullptr ? account.allocated : held_on_part;
  const CapList limits = from_.caps.limits_on_demand(pool, queue);
  const Guarantees::Promises promises = from_.guarantees.in_pool(pool, queue);

  for (std::size_t index = 0; index < stocks.size(); ++index) {
    const Slot slot = stocks[index].slot;
    Division::Portion& portion = division.portions(member)[index];
    const auto left_of = [&](Wide in_pool) {
      return to_double(std::max<Wide>(in_pool - account.allocated[slot] + held[slot], 0));
    };
    portion.held = to_double(held[slot]);
    for (const Cap& cap : limits) {
      if (cap.slot == slot) portion.limit = std::min(portion.limit, left_of(cap.limit));
    }
    for (const Guarantees::Promise& promise : promises) {
      if (promise.slot == slot) portion.promised = left_of(promise.amount);
    }
    if (stocks[index].is_shown()) {
      member.share.demand =
          std::max(member.share.demand,
                   to_double(account.allocated[slot] + account.queued[slot]) / stocks[index].size);
    }
    if (!queue.is_leaf()) continue;
    portion.wanted = portion.held + (queue.is_cordoned() ? 0 : to_double(account.queued[slot]));
    portion.wanted_with_devices =
        std::min(to_double(account.wanted_with_devices[slot]), portion.wanted);
    if (!queue.inherited.has_budgets) continue;
    Totals some;
    some.set(slot, 1);
    if (from_.budgets.find_spent(queue, some))
      portion.limit = std::min(portion.limit, portion.held);
  }
  if (!from_.consumption.remembers()) return;
  // As of the epoch, so that time alone evicts nobody.
  const Time time = from_.changes.of(pool).epoch_began;
  member.share.past = division.dominant_share([&](std::size_t index) {
    return from_.consumption.past_mean(pool, queue, stocks[index].slot, time);
  });
}

// A job contends only for nodes that suit it, and a queue for no more of them than it lacks.
void Divider::discount_confined_jobs(Contest& contest) const {
  Division& division = contest.division;
  const std::vector<Division::Stock>& stocks = division.stocks();
  for (const Confined& jobs : confined_) {
    const bool compete = std::ranges::any_of(
        *jobs.groups, [&](std::uint32_t id) { return has_group(contest.groups, id); });
    for (const auto& [id, queued] : *jobs.queued_by_queue) {
      const Division::Member& member = *division.find(id);
      Totals lacking = jobs.supply;
      lacking.subtract(
          from_.usage.account(*contest.pool, *member.queue).allocated_on(*jobs.groups));
      double kept = compete ? 1 : 0;
      bool have_devices = false;
      for (const Division::Stock& stock : stocks) {
        if (queued[stock.slot] == 0) continue;
        kept =
            std::clamp(to_double(lacking[stock.slot]) / to_double(queued[stock.slot]), 0.0, kept);
        have_devices |= stock.is_device;
      }
      for (std::size_t index = 0; kept < 1 && index < stocks.size(); ++index) {
        Division::Portion& portion = division.portions(member)[index];
        const double idle = (1 - kept) * to_double(queued[stocks[index].slot]);
        portion.wanted = std::max(portion.wanted - idle, portion.held);
        portion.wanted_with_devices = std::clamp(
            portion.wanted_with_devices - (have_devices ? idle : 0), 0.0, portion.wanted);
      }
    }
  }
}

std::vector<const Queue*> Divider::find_over_share(Contest& contest, bool wants_all) const {
  const Pool& pool = *contest.pool;
  contest.over_share.clear();
  contest.has_spare_runs = false;
  if (!sizes_ || active_.size() < 2) return {};
  contest.least_need = {};
  contest.least_need.add(sizes_->least);
  const double fraction = protected_fraction(from_.capacity.config(), pool);
  std::vector<std::tuple<bool, double, std::uint64_t, bool, const Queue*>> leaves;
  for (const Queue* queue : active_) {
    const auto& evictable = from_.runs.on(pool).evictable_by_queue[queue->id];
    if (evictable.empty()) continue;
    const Excess own = excess_of(contest, *queue, fraction);
    const bool is_over = own.is_over && !pool.config.disable_fairshare_scheduling;
    if (!is_over && !wants_all) continue;
    for (const Queue* level : queue->lineage) {
      if (!is_over || contest.has_spare_runs) break;
      const Excess excess = level == queue ? own : excess_of(contest, *level, fraction);
      if (!excess.is_over) break;
      contest.has_spare_runs = excess.has_spare_run;
    }
    // Taking back a claim kills nothing, so those come first.
    const Allocation& youngest = from_.runs[evictable.begin()->allocation];
    leaves.emplace_back(youngest.phase == Phase::claim, own.share, youngest.serial, is_over, queue);
  }
  std::ranges::sort(leaves, std::greater<>());
  std::vector<const Queue*> all;
  for (const auto& [has_claim, excess, serial, is_over, queue] : leaves) {
    if (is_over) contest.over_share.push_back(queue);
    if (wants_all) all.push_back(queue);
  }
  return all;
}

}  // namespace berth::scheduler
