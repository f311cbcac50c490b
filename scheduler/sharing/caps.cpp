#include "scheduler/sharing/caps.h"

#include <cmath>

namespace berth::scheduler {
namespace {

bool counts_against(const Cap& cap, const Reservation& other, const Pool& pool, const Queue& queue,
                    const JobClass* job_class) {
  if (cap.scope == Cap::Scope::floating) return other.pool == &pool;
  if (other.queue != &queue) return false;
  if (cap.scope == Cap::Scope::all_pools) return true;
  return other.pool == &pool &&
         (cap.scope == Cap::Scope::queue_in_pool || other.charge.job_class == job_class);
}

void cut_to(std::span<const Cap> caps, Totals& wanted) {
  for (const Cap& cap : caps) wanted.set(cap.slot, std::min(wanted[cap.slot], cap.limit));
}

}  // namespace

void Caps::add_fractions(const Pool& pool, const Fractions& fractions, Cap::Scope scope,
                         const Totals& held, List& caps) const {
  // A pool that has yet to report has no size to take a part of.
  if (pool.capacity[nodedb::cpu_slot] == 0) return;
  for (const auto& [name, fraction] : fractions) {
    const std::optional<Slot> slot = capacity_.fleet().slots().find(name);
    if (!slot) continue;
    // The nudge keeps 0.29 of 100 from rounding down to 28.
    const double limit = std::floor(fraction * static_cast<double>(pool.capacity[*slot]) + 1e-6);
    caps.push_back({scope, *slot, static_cast<Wide>(limit), held[*slot]});
  }
}

void Caps::add_class_caps(const Usage& usage, const Pool& pool, const Queue& queue,
                          const JobClass& job_class, List& caps) const {
  const auto own = queue.spec.caps_by_class.find(job_class.name);
  const FractionCaps& chosen =
      own == queue.spec.caps_by_class.end() ? job_class.rules.caps_per_queue : own->second;
  const auto in_pool = chosen.by_pool.find(pool.name());
  static const Totals nothing;
  const auto& by_class = usage.account(pool, queue).by_class;
  add_fractions(pool, in_pool == chosen.by_pool.end() ? chosen.in_any_pool : in_pool->second,
                Cap::Scope::class_in_pool,
                job_class.index < by_class.size() ? by_class[job_class.index].allocated : nothing,
                caps);
}

void Caps::add_queue_caps(const Usage& usage, const Pool& pool, const Queue& queue,
                          List& caps) const {
  const Totals& held = usage.account(pool, queue).allocated;
  add_fractions(pool, queue.spec.fraction_caps, Cap::Scope::queue_in_pool, held, caps);
  for (const AmountCap& cap : queue.spec.amount_caps) {
    const std::optional<Slot> slot = capacity_.fleet().slots().find(cap.resource);
    if (!slot) continue;
    if (cap.pool.empty()) {
      caps.push_back({Cap::Scope::all_pools, *slot, cap.amount, usage.allocated(queue)[*slot]});
    } else if (cap.pool == pool.name()) {
      caps.push_back({Cap::Scope::queue_in_pool, *slot, cap.amount, held[*slot]});
    }
  }
}

Caps::List Caps::list_for(const Usage& usage, const Pool& pool, const Queue& queue,
                          const Charge& charge) const {
  List caps;
  const FractionCaps& of_class = charge.job_class->rules.caps_per_queue;
  if (queue.has_caps() || !of_class.in_any_pool.empty() || !of_class.by_pool.empty()) {
    add_queue_caps(usage, pool, queue, caps);
    add_class_caps(usage, pool, queue, *charge.job_class, caps);
  }
  for (const Slot slot : capacity_.floating_slots()) {
    caps.push_back({Cap::Scope::floating, slot, pool.capacity[slot], usage.allocated(pool)[slot]});
  }
  const auto is_idle = [&](const Cap& cap) { return charge.total[cap.slot] == 0; };
  caps.erase(std::remove_if(caps.begin(), caps.end(), is_idle), caps.end());
  return caps;
}

std::optional<Slot> Caps::find_floating_excess(const Pool& pool, const Charge& charge) const {
  for (const Slot slot : capacity_.floating_slots()) {
    if (charge.total[slot] > pool.capacity[slot]) return slot;
  }
  return std::nullopt;
}

std::optional<Cap> Caps::find_impossible(const Pool& pool, const Queue& queue,
                                         const Charge& charge) const {
  for (const Cap& cap : list_for(usage_, pool, queue, charge)) {
    if (charge.total[cap.slot] > cap.limit) return cap;
  }
  return std::nullopt;
}

std::optional<Cap> Caps::find_reached(const Pool& pool, const Queue& queue, const Charge& charge,
                                      JobId job) const {
  List caps = list_for(usage_, pool, queue, charge);
  if (caps.empty()) return std::nullopt;
  const List of_victims = list_for(evicted_, pool, queue, charge);
  for (std::size_t index = 0; index < caps.size(); ++index) {
    Cap& cap = caps[index];
    cap.held += of_victims[index].held;
    for (const auto& [id, other] : reservations_.all()) {
      if (other.job != job && other.rules().priority >= charge.job_class->rules.priority &&
          counts_against(cap, other, pool, queue, charge.job_class)) {
        cap.reserved += other.charge.total[cap.slot];
      }
    }
    if (cap.held + cap.reserved + charge.total[cap.slot] > cap.limit) return cap;
  }
  return std::nullopt;
}

bool Caps::is_queue_cap_exceeded(const Pool& pool, const Queue& queue, const Totals& job) const {
  List caps;
  add_queue_caps(usage_, pool, queue, caps);
  return std::ranges::any_of(caps, [&](const Cap& cap) {
    return job[cap.slot] > 0 && cap.held + job[cap.slot] > cap.limit;
  });
}

Totals Caps::capped_demand(const Pool& pool, const Queue& queue) const {
  const Account& account = usage_.account(pool, queue);
  if (queue.spec.cordoned) return account.allocated;
  Totals demand;
  for (const Account::OfClass& part : account.by_class) {
    if (part.job_class == nullptr) continue;
    Totals wanted = part.allocated;
    wanted.add(part.queued);
    List caps;
    add_class_caps(usage_, pool, queue, *part.job_class, caps);
    cut_to(caps, wanted);
    demand.add(wanted);
  }
  List caps;
  add_queue_caps(usage_, pool, queue, caps);
  for (Cap& cap : caps) {
    const Wide held_elsewhere = cap.held - account.allocated[cap.slot];
    cap.limit = std::max<Wide>(cap.limit - held_elsewhere, 0);
  }
  cut_to(caps, demand);
  return demand;
}

std::string Caps::word(const Cap& cap, const Queue& queue, const Charge& charge) const {
  const std::string& name = capacity_.fleet().slots().name(cap.slot);
  const auto words = [&](Wide amount) { return describe_amount(name, amount); };
  std::string text = fmt::format("{}needs {}; ", charge.members > 1 ? "its gang " : "",
                                 words(charge.total[cap.slot]));
  if (cap.scope == Cap::Scope::floating) {
    text += fmt::format("the pool has {}", words(cap.limit));
  } else {
    text += fmt::format("queue {} is capped at {} ", queue.spec.name, words(cap.limit));
    text += cap.scope == Cap::Scope::all_pools ? "over all pools" : "in this pool";
  }
  if (cap.scope == Cap::Scope::class_in_pool) text += " for class " + charge.job_class->name;
  if (charge.total[cap.slot] > cap.limit) return text;
  text += fmt::format(", with {} in use", words(cap.held));
  if (cap.reserved > 0) {
    text += fmt::format(" and {} reserved for another job", words(cap.reserved));
  }
  return text;
}

}  // namespace berth::scheduler
