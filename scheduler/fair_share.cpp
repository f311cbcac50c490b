#include "scheduler/fair_share.h"

#include <algorithm>
#include <limits>

#include "scheduler/limits.h"

namespace berth::scheduler {
namespace {

double protected_fraction(const Site& site, const Pool& pool) {
  return pool.config.protected_fraction_of_fair_share.value_or(
      site.config.protected_fraction_of_fair_share);
}

// Returns whether all those jobs are of one size.
bool find_least_need(Pool& pool) {
  pool.least_need = pool.sizes.least();
  return pool.least_need.covers(pool.sizes.most());
}

bool has_room_for_least(const Site& site, Holdings& holdings, const Pool& pool) {
  const auto group_has_room = [&](const auto& entry) {
    const nodedb::NodeGroup& group = entry.second;
    return site.availability(*group.cluster, {}) != Availability::closed &&
           (group.open.has_room(pool.least_need) || group.reserved.has_room(pool.least_need));
  };
  const auto will_have_room = [&](const auto& entry) {
    Amounts room = holdings.leaving(*entry.second);
    room.add(entry.second->free);
    return room.covers(pool.least_need);
  };
  return std::ranges::any_of(pool.nodes->groups(), group_has_room) ||
         std::ranges::any_of(pool.emptying, will_have_room);
}

// Closed nodes and foreign pods are not there to be divided. Nothing that a round does may move
// this figure, or the entitlements would chase the evictions that they cause.
double usable_share(const Site& site, const Pool& pool) {
  if (pool.nodes->size() == 0) return 1;
  Totals usable = pool.occupied;
  for (const auto& [signature, group] : pool.nodes->groups()) {
    if (site.availability(*group.cluster, {}) == Availability::closed) continue;
    usable.add(group.free);
    usable.subtract(group.debts);
  }
  return std::min(1.0, share_of(pool, usable));
}

// Gives each queue its part by weight, and passes what one does not want on to the others.
void fill_by_weight(std::vector<Account*>& accounts, double total) {
  const auto level_of = [](const Account* account) {
    return std::pair(account->capped_demand / account->queue->weight(), account->queue->weight());
  };
  std::ranges::sort(accounts, {}, level_of);
  // Summed from the back, since subtracting a huge weight would lose the small ones.
  std::vector<double> weight_from(accounts.size() + 1);
  for (std::size_t index = accounts.size(); index-- > 0;) {
    weight_from[index] = weight_from[index + 1] + accounts[index]->queue->weight();
  }
  std::size_t sated = 0;
  for (; sated < accounts.size() && level_of(accounts[sated]).first * weight_from[sated] <= total;
       ++sated) {
    total -= accounts[sated]->capped_demand;
  }
  for (std::size_t index = 0; index < accounts.size(); ++index) {
    Account& account = *accounts[index];
    const double weight = account.queue->weight();
    account.fair_share = weight / weight_from.front();
    account.ceiling = sated == accounts.size() ? std::numeric_limits<double>::infinity()
                                               : std::max(total, 0.0) * weight / weight_from[sated];
    account.entitlement = std::min(account.ceiling, account.capped_demand);
  }
}

void find_over_share(const Site& site, Holdings& holdings, Pool& pool,
                     const std::vector<Account*>& accounts) {
  pool.over_share.clear();
  pool.has_spare_runs = false;
  if (pool.config.disable_fairshare_scheduling || accounts.size() < 2) return;
  Totals least;
  least.add(pool.least_need);
  std::vector<std::tuple<bool, double, std::uint64_t, Account*>> over;
  for (Account* account : accounts) {
    if (account->evictable.empty()) continue;
    const double share = share_of(pool, account->usage.allocated);
    if (share <= protected_fraction(site, pool) * account->entitlement + share_tolerance) continue;
    Totals rest = account->usage.allocated;
    rest.subtract(least);
    pool.has_spare_runs |= share_of(pool, rest) >= account->entitlement - share_tolerance;
    // Taking back a claim kills nothing, so those come first.
    const Holding& youngest = holdings[account->evictable.begin()->holding];
    over.emplace_back(youngest.phase == Phase::claim, share - account->entitlement, youngest.serial,
                      account);
  }
  std::ranges::sort(over, std::greater<>());
  for (const auto& entry : over) pool.over_share.push_back(std::get<Account*>(entry));
}

}  // namespace

double share_of(const Pool& pool, const Totals& amounts) {
  double share = 0;
  for (const auto& [slot, capacity] : pool.fairness_scales) {
    share = std::max(share, static_cast<double>(amounts[slot]) / capacity);
  }
  return share;
}

Prospect prospect_of(const Pool& pool, const Account& account, const Totals& job) {
  double before = 0;
  double after = 0;
  for (const auto& [slot, capacity] : pool.fairness_scales) {
    const Wide held = account.usage.allocated[slot] + account.penalty[slot];
    before = std::max(before, static_cast<double>(held) / capacity);
    after = std::max(after, static_cast<double>(held + job[slot]) / capacity);
  }
  if (before >= account.ceiling - share_tolerance) return {Standing::beyond, after};
  return {after <= account.ceiling + share_tolerance ? Standing::within : Standing::crossing,
          after};
}

Standing standing_with(const Pool& pool, const Account& account, const Totals& job) {
  Account without{
      .usage = {account.usage.allocated}, .penalty = account.penalty, .ceiling = account.ceiling};
  without.usage.allocated.subtract(job);
  return prospect_of(pool, without, job).standing;
}

// A job that stays within its queue's entitlement may take from any queue that is over. One that
// crosses it may take only what leaves the other whole, or the two would take turns for ever.
bool may_lose(const Site& site, const Pool& pool, const Account& victim, const Totals& held,
              const Totals& lost, const Prospect& taker, double taker_entitlement) {
  const double share = share_of(pool, held);
  if (share <= protected_fraction(site, pool) * victim.entitlement + share_tolerance) return false;
  if (taker.standing == Standing::within) {
    return share > victim.entitlement + share_tolerance ||
           share / victim.entitlement > taker.share / taker_entitlement + 1e-9;
  }
  Totals rest = held;
  rest.subtract(lost);
  return taker.standing == Standing::crossing &&
         share_of(pool, rest) >= victim.entitlement - share_tolerance;
}

void divide(const Site& site, Holdings& holdings, Pool& pool) {
  std::vector<Account*> active;
  double held = 0;
  for (const std::unique_ptr<Account>& account : pool.accounts) {
    if (!account) continue;
    account->demand = account->capped_demand = account->fair_share = account->entitlement =
        account->ceiling = 0;
    if (account->usage.queued[nodedb::pods_slot] + account->usage.allocated[nodedb::pods_slot] == 0)
      continue;
    Totals wanted = account->usage.allocated;
    wanted.add(account->usage.queued);
    account->demand = share_of(pool, wanted);
    account->capped_demand = share_of(pool, capped_demand(site, pool, *account));
    held += share_of(pool, account->usage.allocated);
    active.push_back(account.get());
  }
  std::erase_if(pool.emptying,
                [&](const auto& entry) { return holdings.leaving(*entry.second).is_zero(); });
  // Jobs of one size leave the same scrap on every node, which no queue could ever be given.
  const bool is_full =
      !pool.evictable.empty() && find_least_need(pool) && !has_room_for_least(site, holdings, pool);
  const double usable = usable_share(site, pool);
  fill_by_weight(active, is_full ? std::min(held, usable) : usable);
  find_over_share(site, holdings, pool, active);
}

}  // namespace berth::scheduler
