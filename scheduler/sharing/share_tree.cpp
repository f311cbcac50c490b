#include "scheduler/sharing/share_tree.h"

#include <algorithm>
#include <limits>

namespace berth::scheduler {
namespace {

// The largest part of the pool that `amounts` is of any resource that counts.
double share_of(const Pool& pool, const Totals& amounts) {
  double share = 0;
  for (const auto& [slot, capacity] : pool.fairness_scales) {
    share = std::max(share, static_cast<double>(amounts[slot]) / capacity);
  }
  return share;
}

// Gives each queue its part by weight, and passes what one does not want on to the others.
void fill_by_weight(std::span<const Queue* const> queues, double total,
                    std::vector<Share>& shares) {
  struct Child {
    double level = 0;
    double weight = 0;
    Share* share = nullptr;
  };
  std::vector<Child> children;
  children.reserve(queues.size());
  for (const Queue* queue : queues) {
    Share& share = shares[queue->id];
    children.push_back({share.capped_demand / queue->weight(), queue->weight(), &share});
  }
  std::ranges::sort(children, {},
                    [](const Child& child) { return std::pair(child.level, child.weight); });
  // Summed from the back, since subtracting a huge weight would lose the small ones.
  std::vector<double> weight_from(children.size() + 1);
  for (std::size_t index = children.size(); index-- > 0;) {
    weight_from[index] = weight_from[index + 1] + children[index].weight;
  }
  std::size_t sated = 0;
  for (; sated < children.size() && children[sated].level * weight_from[sated] <= total; ++sated) {
    total -= children[sated].share->capped_demand;
  }
  for (const auto& [level, weight, share] : children) {
    share->fair_share = weight / weight_from.front();
    share->ceiling = sated == children.size() ? std::numeric_limits<double>::infinity()
                                              : std::max(total, 0.0) * weight / weight_from[sated];
    share->entitlement = std::min(share->ceiling, share->capped_demand);
  }
}

}  // namespace

void ShareTree::divide(const Pool& pool) {
  Division& division = divisions_[pool.id];
  const Version version = from_.changes.of(pool).anything;
  if (std::exchange(division.made_at, version) == version) return;
  division.shares.clear();
  std::vector<const Queue*> active;
  double held = 0;
  from_.usage.accounts(pool).for_each([&](const Account& account) {
    if (account.queued[nodedb::pods_slot] + account.allocated[nodedb::pods_slot] == 0) return;
    Totals wanted = account.allocated;
    wanted.add(account.queued);
    division.shares.resize(account.queue->id + 1);
    division.shares.back() = {share_of(pool, wanted),
                              share_of(pool, from_.caps.capped_demand(pool, *account.queue))};
    held += share_of(pool, account.allocated);
    active.push_back(account.queue);
  });
  double total = usable_share(pool);
  if (!from_.runs.on(pool).evictable.empty()) {
    const SizeRange::Bounds sizes = size_bounds(pool);
    division.least_need = {};
    division.least_need.add(sizes.least);
    // Jobs of one size leave the same scrap on every node, which no queue could ever be given.
    if (sizes.least == sizes.most && !has_room_for(pool, sizes.least))
      total = std::min(total, held);
  }
  fill_by_weight(active, total, division.shares);
  find_over_share(pool, active, division);
}

SizeRange::Bounds ShareTree::size_bounds(const Pool& pool) const {
  SizeRange::Bounds bounds = from_.runs.on(pool).evictable_sizes.bounds().value();
  if (const auto waiting = from_.demand.on(pool).sizes.bounds()) {
    bounds.least.lower_to(waiting->least);
    bounds.most.raise_to(waiting->most);
  }
  return bounds;
}

bool ShareTree::has_room_for(const Pool& pool, const Amounts& need) const {
  const auto group_has_room = [&](const auto& entry) {
    const nodedb::NodeGroup& group = entry.second;
    return from_.capacity.availability(*group.cluster, {}) != Availability::closed &&
           (group.open.has_room(need) || group.reserved.has_room(need));
  };
  const auto will_have_room = [&](const auto& entry) {
    Amounts room = entry.second.leaving;
    room.add(entry.second.node->free);
    return room.covers(need);
  };
  return std::ranges::any_of(pool.nodes->groups(), group_has_room) ||
         std::ranges::any_of(from_.runs.on(pool).emptying, will_have_room);
}

// Closed nodes and foreign pods are not there to be divided. Nothing that a round does may move
// this figure, or the entitlements would chase the evictions that they cause.
double ShareTree::usable_share(const Pool& pool) const {
  if (pool.nodes->size() == 0) return 1;
  Totals usable = from_.runs.on(pool).occupied;
  for (const auto& [signature, group] : pool.nodes->groups()) {
    if (from_.capacity.availability(*group.cluster, {}) == Availability::closed) continue;
    usable.add(group.free);
    usable.subtract(group.debts);
  }
  return std::min(1.0, share_of(pool, usable));
}

void ShareTree::find_over_share(const Pool& pool, std::span<const Queue* const> active,
                                Division& division) {
  division.over_share.clear();
  division.has_spare_runs = false;
  if (pool.config.disable_fairshare_scheduling || active.size() < 2) return;
  std::vector<std::tuple<bool, double, std::uint64_t, const Queue*>> over;
  for (const Queue* queue : active) {
    const auto& evictable = from_.runs.on(pool).evictable_by_queue[queue->id];
    if (evictable.empty()) continue;
    Totals rest = from_.usage.account(pool, *queue).allocated;
    const double share = share_of(pool, rest);
    const double entitlement = division.shares[queue->id].entitlement;
    if (share <= protected_fraction(pool) * entitlement + share_tolerance) continue;
    rest.subtract(division.least_need);
    division.has_spare_runs |= share_of(pool, rest) >= entitlement - share_tolerance;
    // Taking back a claim kills nothing, so those come first.
    const Allocation& youngest = from_.runs[evictable.begin()->allocation];
    over.emplace_back(youngest.phase == Phase::claim, share - entitlement, youngest.serial, queue);
  }
  std::ranges::sort(over, std::greater<>());
  for (const auto& entry : over) division.over_share.push_back(std::get<const Queue*>(entry));
}

double ShareTree::protected_fraction(const Pool& pool) const {
  return pool.config.protected_fraction_of_fair_share.value_or(
      from_.capacity.config().protected_fraction_of_fair_share);
}

const Share& ShareTree::share(const Pool& pool, const Queue& queue) const {
  static constexpr Share nothing;
  const std::vector<Share>& shares = divisions_[pool.id].shares;
  return queue.id < shares.size() ? shares[queue.id] : nothing;
}

double ShareTree::held(const Pool& pool, const Queue& queue, const Totals& more) const {
  Totals sum = from_.usage.account(pool, queue).allocated;
  sum.add(more);
  return share_of(pool, sum);
}

Prospect ShareTree::prospect(const Pool& pool, const Queue& queue, const Totals& job) const {
  return prospect(pool, queue, job, 0);
}

Standing ShareTree::standing_of_run(const Pool& pool, const Queue& queue, const Totals& job) const {
  return prospect(pool, queue, job, 1).standing;
}

Prospect ShareTree::prospect(const Pool& pool, const Queue& queue, const Totals& job,
                             int jobs_held) const {
  const Account& account = from_.usage.account(pool, queue);
  double before = 0;
  double after = 0;
  for (const auto& [slot, capacity] : pool.fairness_scales) {
    const Wide held = account.allocated[slot] + account.penalty[slot] - jobs_held * job[slot];
    before = std::max(before, static_cast<double>(held) / capacity);
    after = std::max(after, static_cast<double>(held + job[slot]) / capacity);
  }
  const double ceiling = share(pool, queue).ceiling;
  if (before >= ceiling - share_tolerance) return {Standing::beyond, after};
  return {after <= ceiling + share_tolerance ? Standing::within : Standing::crossing, after};
}

QueueShare ShareTree::report(const Pool& pool, const Queue& queue) const {
  const Account& account = from_.usage.account(pool, queue);
  const Share& part = share(pool, queue);
  Totals allocated = account.allocated;
  allocated.set(nodedb::pods_slot, 0);
  return {pool.name(),
          part.fair_share,
          part.entitlement,
          held(pool, queue),
          part.demand,
          part.capped_demand,
          from_.demand.queued_jobs(pool, queue),
          account.running_jobs,
          from_.capacity.fleet().slots().to_named(allocated)};
}

bool ShareTree::may_reclaim(const Pool& pool, const Queue& queue, const Totals& job) const {
  const Division& division = divisions_[pool.id];
  if (division.over_share.empty()) return false;
  const Standing standing = prospect(pool, queue, job).standing;
  return standing == Standing::within ||
         (standing == Standing::crossing && division.has_spare_runs);
}

Reclaimer ShareTree::reclaimer(const Pool& pool, const Queue& queue, const Charge& charge) const {
  return {prospect(pool, queue, charge.total), share(pool, queue).entitlement,
          charge.job_class->rules.priority};
}

bool ShareTree::may_lose_any(const Pool& pool, const Queue& queue, const Reclaimer& taker) const {
  return may_lose(pool, queue, from_.usage.account(pool, queue).allocated,
                  divisions_[pool.id].least_need, taker);
}

// A queue's less urgent, preemptible runs never cost it a more urgent one. The taker could evict
// those next, which would leave the queue short and entitled to take its run back.
bool ShareTree::may_lose(const Pool& pool, const Queue& queue, const Losses& so_far,
                         const Charge& victim, const Reclaimer& taker) const {
  const Account& account = from_.usage.account(pool, queue);
  const bool is_as_urgent = victim.job_class->rules.priority >= taker.priority;
  Totals held = account.allocated;
  held.subtract(is_as_urgent ? so_far.as_urgent : so_far.all);
  for (const Account::OfClass& part : account.by_class) {
    if (is_as_urgent && part.job_class != nullptr && part.job_class->rules.preemptible &&
        part.job_class->rules.priority < taker.priority) {
      held.subtract(part.allocated);
    }
  }
  return may_lose(pool, queue, held, victim.total, taker);
}

// A job that stays within its queue's entitlement may take from any queue that is over. One that
// crosses it may take only what leaves the other whole, or the two would take turns.
bool ShareTree::may_lose(const Pool& pool, const Queue& queue, const Totals& held,
                         const Totals& lost, const Reclaimer& taker) const {
  const double entitlement = share(pool, queue).entitlement;
  const double before = share_of(pool, held);
  if (before <= protected_fraction(pool) * entitlement + share_tolerance) return false;
  if (taker.prospect.standing == Standing::within) {
    return before > entitlement + share_tolerance ||
           before / entitlement > taker.prospect.share / taker.entitlement + 1e-9;
  }
  Totals rest = held;
  rest.subtract(lost);
  return taker.prospect.standing == Standing::crossing &&
         share_of(pool, rest) >= entitlement - share_tolerance;
}

}  // namespace berth::scheduler
