#include "scheduler/fair_share.h"

#include <algorithm>

#include "scheduler/limits.h"

namespace berth::scheduler {
namespace {

double protected_fraction(const Site& site, const Pool& pool) {
  return pool.config.protected_fraction_of_fair_share.value_or(
      site.config.protected_fraction_of_fair_share);
}

Amounts find_least_need(const Pool& pool) {
  std::optional<Amounts> least;
  const auto include = [&](const Amounts& need) {
    if (least) {
      least->lower_to(need);
    } else {
      least = need;
    }
  };
  for (const auto& [need, count] : pool.evictable_sizes) include(need);
  for (const auto& [shape, verdict] : pool.waiting) {
    for (const nodedb::GangPart& part : verdict->options.front().parts) include(part.need);
  }
  return least.value_or(Amounts());
}

// How much of the pool there is to divide. Closed nodes and foreign pods are no queue's, and
// neither are the scraps that a full pool has left on every node: counting those would entitle
// each queue to more than the others could ever give it.
double divisible_share(const Site& site, Holdings& holdings, const Pool& pool, double held) {
  Totals usable = pool.allocated;
  usable.add(pool.stopping);
  bool has_room = pool.evictable.empty();
  for (const auto& [signature, group] : pool.nodes->groups()) {
    if (site.availability(*group.cluster, {}) == Availability::closed) continue;
    usable.add(group.free);
    for (const nodedb::FitIndex* index : {&group.open, &group.reserved}) {
      has_room = has_room || index->find(pool.least_need, [](const Node&) { return true; });
    }
  }
  has_room = has_room || std::ranges::any_of(pool.emptying, [&](const auto& entry) {
               Amounts room = holdings.leaving(*entry.second);
               room.add(entry.second->free);
               return room.covers(pool.least_need);
             });
  if (pool.nodes->size() == 0) return 1;
  return std::min(1.0, has_room ? share_of(pool, usable) : held);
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
    account.entitlement =
        index < sated ? account.capped_demand : std::max(total, 0.0) * weight / weight_from[sated];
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
  if (after <= account.entitlement + share_tolerance) return {Standing::within, after};
  const bool is_short = before < account.entitlement - share_tolerance;
  return {is_short ? Standing::crossing : Standing::beyond, after};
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
    account->demand = account->capped_demand = account->fair_share = account->entitlement = 0;
    if (account->queued_jobs == 0 && account->usage.allocated[nodedb::pods_slot] == 0) continue;
    Totals wanted = account->usage.allocated;
    wanted.add(account->usage.queued);
    account->demand = share_of(pool, wanted);
    account->capped_demand = share_of(pool, capped_demand(site, pool, *account));
    held += share_of(pool, account->usage.allocated);
    active.push_back(account.get());
  }
  if (!pool.evictable.empty()) pool.least_need = find_least_need(pool);
  std::erase_if(pool.emptying,
                [&](const auto& entry) { return holdings.leaving(*entry.second).is_zero(); });
  fill_by_weight(active, divisible_share(site, holdings, pool, held));
  find_over_share(site, holdings, pool, active);
}

}  // namespace berth::scheduler
