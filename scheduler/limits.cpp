#include "scheduler/limits.h"

#include <cmath>

namespace berth::scheduler {
namespace {

using Caps = absl::InlinedVector<Cap, 4>;

void add_fractions(const Site& site, const Pool& pool, const Fractions& fractions, Cap::Scope scope,
                   const Totals& held, Caps& caps) {
  // A pool that has yet to report has no size to take a part of.
  if (pool.capacity[nodedb::cpu_slot] == 0) return;
  for (const auto& [name, fraction] : fractions) {
    const std::optional<Slot> slot = site.fleet.slots().find(name);
    if (!slot) continue;
    // The nudge keeps 0.29 of 100 from rounding down to 28.
    const double limit = std::floor(fraction * static_cast<double>(pool.capacity[*slot]) + 1e-6);
    caps.push_back({scope, *slot, static_cast<Wide>(limit), held[*slot]});
  }
}

void add_class_caps(const Site& site, const Pool& pool, const Account& account,
                    const JobClass& job_class, Caps& caps) {
  const auto& overrides = account.queue->spec.caps_by_class;
  const auto own = overrides.find(job_class.name);
  const FractionCaps& chosen =
      own == overrides.end() ? job_class.rules.caps_per_queue : own->second;
  const auto in_pool = chosen.by_pool.find(pool.name());
  static const Usage unused;
  const Usage& usage =
      job_class.index < account.by_class.size() ? account.by_class[job_class.index] : unused;
  add_fractions(site, pool, in_pool == chosen.by_pool.end() ? chosen.in_any_pool : in_pool->second,
                Cap::Scope::class_in_pool, usage.allocated, caps);
}

void add_queue_caps(const Site& site, const Pool& pool, const Account& account, Caps& caps) {
  const Queue& queue = *account.queue;
  const Totals& held = account.usage.allocated;
  add_fractions(site, pool, queue.spec.fraction_caps, Cap::Scope::queue_in_pool, held, caps);
  for (const AmountCap& cap : queue.spec.amount_caps) {
    const std::optional<Slot> slot = site.fleet.slots().find(cap.resource);
    if (!slot) continue;
    if (cap.pool.empty()) {
      caps.push_back({Cap::Scope::all_pools, *slot, cap.amount, queue.allocated[*slot]});
    } else if (cap.pool == pool.name()) {
      caps.push_back({Cap::Scope::queue_in_pool, *slot, cap.amount, held[*slot]});
    }
  }
}

// Only those on resources that the job asks for.
Caps caps_for(const Site& site, const Verdict& verdict, Queue& queue, Pool& pool) {
  Caps caps;
  const FractionCaps& of_class = verdict.job_class->rules.caps_per_queue;
  if (queue.has_caps() || !of_class.in_any_pool.empty() || !of_class.by_pool.empty()) {
    add_queue_caps(site, pool, pool.account(queue), caps);
    add_class_caps(site, pool, pool.account(queue), *verdict.job_class, caps);
  }
  for (const Slot slot : site.floating_slots()) {
    caps.push_back({Cap::Scope::floating, slot, pool.capacity[slot], pool.allocated[slot]});
  }
  const auto is_idle = [&](const Cap& cap) { return verdict.total[cap.slot] == 0; };
  caps.erase(std::remove_if(caps.begin(), caps.end(), is_idle), caps.end());
  return caps;
}

bool exceeds(const Caps& caps, const Totals& job) {
  return std::ranges::any_of(caps, [&](const Cap& cap) {
    return job[cap.slot] > 0 && cap.held + job[cap.slot] > cap.limit;
  });
}

bool counts_against(const Cap& cap, const Reservation& other, bool in_same_pool, const Queue& queue,
                    const JobClass* job_class) {
  if (cap.scope == Cap::Scope::floating) return in_same_pool;
  if (other.queue != &queue) return false;
  if (cap.scope == Cap::Scope::all_pools) return true;
  return in_same_pool &&
         (cap.scope == Cap::Scope::queue_in_pool || other.verdict->job_class == job_class);
}

}  // namespace

std::optional<Slot> find_floating_excess(const Site& site, const Verdict& verdict,
                                         const Pool& pool) {
  for (const Slot slot : site.floating_slots()) {
    if (verdict.total[slot] > pool.capacity[slot]) return slot;
  }
  return std::nullopt;
}

std::optional<Cap> find_impossible_cap(const Site& site, const Verdict& verdict, Queue& queue,
                                       Pool& pool) {
  for (const Cap& cap : caps_for(site, verdict, queue, pool)) {
    if (verdict.total[cap.slot] > cap.limit) return cap;
  }
  return std::nullopt;
}

std::optional<Cap> find_reached_cap(Site& site, const Verdict& verdict, JobId job, Queue& queue,
                                    Pool& pool) {
  for (Cap& cap : caps_for(site, verdict, queue, pool)) {
    for (const Pool& other : site.all_pools()) {
      const std::optional<Reservation>& reservation = other.reservation;
      if (!reservation || reservation->job == job ||
          reservation->verdict->job_class->rules.priority < verdict.job_class->rules.priority ||
          !counts_against(cap, *reservation, &other == &pool, queue, verdict.job_class)) {
        continue;
      }
      cap.reserved += reservation->verdict->total[cap.slot];
    }
    if (cap.held + cap.reserved + verdict.total[cap.slot] > cap.limit) return cap;
  }
  return std::nullopt;
}

bool exceeds_any_cap(const Site& site, const Verdict& verdict, Queue& queue, Pool& pool) {
  return exceeds(caps_for(site, verdict, queue, pool), verdict.total);
}

bool exceeds_queue_cap(const Site& site, const Pool& pool, const Account& account,
                       const Totals& job) {
  Caps caps;
  add_queue_caps(site, pool, account, caps);
  return exceeds(caps, job);
}

Totals capped_demand(const Site& site, const Pool& pool, const Account& account) {
  if (account.queue->spec.cordoned) return account.usage.allocated;
  const auto cut = [](Totals& wanted, const Caps& caps) {
    for (const Cap& cap : caps) wanted.set(cap.slot, std::min(wanted[cap.slot], cap.limit));
  };
  Totals demand;
  for (std::size_t index = 0; index < account.by_class.size(); ++index) {
    Totals wanted = account.by_class[index].allocated;
    wanted.add(account.by_class[index].queued);
    Caps caps;
    add_class_caps(site, pool, account, site.classes()[index], caps);
    cut(wanted, caps);
    demand.add(wanted);
  }
  Caps caps;
  add_queue_caps(site, pool, account, caps);
  for (Cap& cap : caps) {
    const Wide held_elsewhere = cap.held - account.usage.allocated[cap.slot];
    cap.limit = std::max<Wide>(cap.limit - held_elsewhere, 0);
  }
  cut(demand, caps);
  return demand;
}

std::string word_cap(const Site& site, const Verdict& verdict, const Queue& queue, const Cap& cap) {
  const std::string& name = site.fleet.slots().name(cap.slot);
  const auto words = [&](Wide amount) { return describe_amount(name, amount); };
  std::string text = fmt::format("{}needs {}; ", verdict.members > 1 ? "its gang " : "",
                                 words(verdict.total[cap.slot]));
  if (cap.scope == Cap::Scope::floating) {
    text += fmt::format("the pool has {}", words(cap.limit));
  } else {
    text += fmt::format("queue {} is capped at {} ", queue.spec.name, words(cap.limit));
    text += cap.scope == Cap::Scope::all_pools ? "over all pools" : "in this pool";
  }
  if (cap.scope == Cap::Scope::class_in_pool) text += " for class " + verdict.job_class->name;
  if (verdict.total[cap.slot] > cap.limit) return text;
  text += fmt::format(", with {} in use", words(cap.held));
  if (cap.reserved > 0)
    text += fmt::format(" and {} reserved for another job", words(cap.reserved));
  return text;
}

}  // namespace berth::scheduler
