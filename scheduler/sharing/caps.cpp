#include "scheduler/sharing/caps.h"

namespace berth::scheduler {
namespace {

// By the cap's slot, adds what the part wants beyond it.
void add_excess(const CapList& caps, const Account::Part& part, Totals& excess) {
  Totals most;
  for (const Cap& cap : caps) {
    const Wide held_elsewhere = cap.held - part.allocated[cap.slot];
    const Wide allowed = std::max<Wide>(cap.limit - held_elsewhere, 0);
    most.set(cap.slot, std::max(most[cap.slot], part.wanted(cap.slot) - allowed));
  }
  excess.add(most);
}

}  // namespace

bool Cap::counts(const Payer& payer, const JobClass* of_class) const {
  if (scope != Scope::all_pools && payer.pool != on.pool) return false;
  return scope == Scope::floating ||
         (payer.queue->is_within(*on.queue) && (!is_per_user || payer.user == on.user) &&
          (scope != Scope::class_in_pool || of_class == job_class));
}

LimitName Cap::name() const {
  if (scope == Scope::floating) return {LimitName::Kind::floating, slot, on.pool->id + 1};
  return {LimitName::Kind::cap,
          slot,
          scope == Scope::all_pools ? 0 : on.pool->id + 1,
          on.queue->id + 1,
          is_per_user ? on.user + 1 : 0,
          scope == Scope::class_in_pool ? job_class->index + 1 : 0};
}

void Caps::add_fractions(const Fractions& fractions, Cap cap, const Totals& held,
                         CapList& caps) const {
  const Totals& capacity = cap.on.pool->capacity;
  const Totals& headroom = cap.on.pool->headroom;
  // A pool that has yet to report has no size to take a part of.
  if (capacity[nodedb::cpu_slot] + headroom[nodedb::cpu_slot] == 0) return;
  for (const auto& [name, fraction] : fractions) {
    const std::optional<Slot> slot = capacity_.fleet().slots().find(name);
    if (!slot) continue;
    cap.slot = *slot;
    cap.limit = part_of_amount(fraction, capacity[*slot] + headroom[*slot]);
    cap.held = held[*slot];
    caps.push_back(cap);
  }
}

// A class's own cap is for each queue that has jobs, and not for the sum of a parent's.
void Caps::add_class_caps(const Usage& usage, const Payer& on, const JobClass& job_class,
                          CapList& caps) const {
  const auto own = on.queue->spec.caps_by_class.find(job_class.name);
  const bool has_own = own != on.queue->spec.caps_by_class.end();
  if (!has_own && !on.queue->is_leaf()) return;
  const FractionCaps& chosen = has_own ? own->second : job_class.rules.caps_per_queue;
  const auto in_pool = chosen.by_pool.find(on.pool->name());
  const Fractions& fractions =
      in_pool == chosen.by_pool.end() ? chosen.in_any_pool : in_pool->second;
  if (fractions.empty()) return;
  static const Totals nothing;
  const auto& by_class = usage.account(*on.pool, *on.queue).by_class;
  add_fractions(fractions, {.scope = Cap::Scope::class_in_pool, .on = on, .job_class = &job_class},
                job_class.index < by_class.size() ? by_class[job_class.index].allocated : nothing,
                caps);
}

void Caps::add_queue_caps(const Usage& usage, const Payer& on, CapList& caps) const {
  const Totals& held = usage.account(*on.pool, *on.queue).allocated;
  add_fractions(on.queue->spec.fraction_caps, {.on = on}, held, caps);
  for (const AmountCap& cap : on.queue->spec.amount_caps) {
    const std::optional<Slot> slot = capacity_.fleet().slots().find(cap.resource);
    if (!slot) continue;
    if (cap.pool.empty()) {
      caps.push_back(
          {Cap::Scope::all_pools, *slot, cap.amount, usage.allocated(*on.queue)[*slot], on});
    } else if (cap.pool == on.pool->name()) {
      caps.push_back({Cap::Scope::queue_in_pool, *slot, cap.amount, held[*slot], on});
    }
  }
}

void Caps::add_user_caps(const Usage& usage, const Payer& on, CapList& caps) const {
  for (const AmountCap& cap : on.queue->spec.user_caps) {
    const std::optional<Slot> slot = capacity_.fleet().slots().find(cap.resource);
    if (!slot || !(cap.pool.empty() || cap.pool == on.pool->name())) continue;
    const auto held_in = [&](const Account& account) {
      return account.of(on.user).allocated[*slot];
    };
    caps.push_back({.scope = cap.pool.empty() ? Cap::Scope::all_pools : Cap::Scope::queue_in_pool,
                    .slot = *slot,
                    .limit = cap.amount,
                    .held = cap.pool.empty() ? usage.sum_over_pools(*on.queue, held_in)
                                             : held_in(usage.account(*on.pool, *on.queue)),
                    .on = on,
                    .is_per_user = true});
  }
}

CapList Caps::list_for(const Usage& usage, const Payer& payer, const Charge& charge) const {
  CapList caps;
  const Pool& pool = *payer.pool;
  const FractionCaps& of_class = charge.job_class->rules.caps_per_queue;
  if (payer.queue->inherited.has_caps || !of_class.in_any_pool.empty() ||
      !of_class.by_pool.empty()) {
    for (const Queue* queue : payer.queue->lineage) {
      const Payer on{&pool, queue, payer.user};
      add_user_caps(usage, on, caps);
      add_queue_caps(usage, on, caps);
      add_class_caps(usage, on, *charge.job_class, caps);
    }
  }
  for (const Slot slot : capacity_.floating_slots()) {
    caps.push_back(
        {Cap::Scope::floating, slot, pool.capacity[slot], usage.allocated(pool)[slot], payer});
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
  for (const Cap& cap : list_for(usage_, {&pool, &queue}, charge)) {
    if (charge.total[cap.slot] > cap.limit) return cap;
  }
  return std::nullopt;
}

CapList Caps::list_reached(const Payer& payer, const Charge& charge, JobId job, Time ends) const {
  CapList caps = list_for(usage_, payer, charge);
  if (caps.empty()) return caps;
  const CapList of_victims = list_for(evicted_, payer, charge);
  CapList reached;
  for (std::size_t index = 0; index < caps.size(); ++index) {
    Cap& cap = caps[index];
    cap.evicted = of_victims[index].held;
    cap.held += cap.evicted;
    for (const auto& [id, other] : reservations_.all()) {
      if (other.job != job && !other.comes_after(ends) &&
          other.rules().priority >= charge.job_class->rules.priority &&
          cap.counts(other.payer(), other.charge.job_class) &&
          !guarantees_.favour(payer, charge.total, other.payer(), other.charge.total)) {
        cap.reserved += other.charge.total[cap.slot];
      }
    }
    if (cap.excess_with(charge.total) > 0) reached.push_back(cap);
  }
  return reached;
}

bool Caps::holds_up(const LimitReservation& other, const Payer& payer, const Charge& charge,
                    JobId job) const {
  return other.job != job && other.rules().priority >= charge.job_class->rules.priority &&
         reservations_.limits().goes_before(other.job, job) &&
         !guarantees_.favour(payer, charge.total, other.payer, other.charge.total);
}

CapList Caps::list_held_up(const Payer& payer, const Charge& charge, JobId job, Time ends) const {
  CapList held_up;
  if (reservations_.limits().all().empty()) return held_up;
  const Reservation* own = reservations_.of(job);
  for (Cap& cap : list_for(usage_, payer, charge)) {
    // Its part was reserved with its room, and the other job waits for that.
    if (own != nullptr && cap.counts(own->payer(), own->charge.job_class)) continue;
    const LimitReservation* other = reservations_.limits().find(cap.name());
    if (other == nullptr || !holds_up(*other, payer, charge, job)) continue;
    // Among queues, a preemptible job's part is for fair share to give, as it would take it back.
    const bool is_by_turn = charge.total[cap.slot] >= other->charge.total[cap.slot] ||
                            (other->rules().preemptible && other->payer.queue != payer.queue &&
                             cap.scope != Cap::Scope::floating);
    if (is_by_turn && !other->is_overdue) continue;
    cap.reserved = other->charge.total[cap.slot];
    cap.held_up_by = other;
    Wide freed = 0;
    if (const auto& outlook = other->outlook) {
      if (is_known(outlook->horizon) && ends <= outlook->horizon) continue;
      for (const auto& [ref, serial] : outlook->leaving) {
        const Allocation& run = runs_[ref];
        if (run.serial == serial && run.phase != Phase::stopping) freed += run.charge[cap.slot];
      }
    }
    if (cap.excess_with(charge.total) > freed) held_up.push_back(cap);
  }
  return held_up;
}

std::optional<Guarantees::Promise> Caps::find_threatened_later(const Payer& payer,
                                                               const Charge& charge,
                                                               JobId job) const {
  const Pool& pool = *payer.pool;
  const LimitReservation* other =
      reservations_.limits().find(LimitName::unguaranteed_room_of(pool));
  if (other == nullptr || !holds_up(*other, payer, charge, job) ||
      reservations_.of(job, pool) != nullptr ||
      (!other->is_overdue && charge.total.covers(other->charge.total)) ||
      guarantees_.find_cover(pool, payer.queue->lineage, charge.total) != nullptr) {
    return std::nullopt;
  }
  Totals both;
  for (Slot slot = 0; slot < charge.total.size(); ++slot) {
    if (charge.total[slot] > 0) both.set(slot, charge.total[slot] + other->charge.total[slot]);
  }
  return guarantees_.find_threatened(pool, *payer.queue, both);
}

bool Caps::is_overdrawn(const Payer& payer, const Charge& charge) const {
  return std::ranges::any_of(list_for(usage_, payer, charge),
                             [](const Cap& cap) { return cap.held > cap.limit; });
}

std::optional<Cap> Caps::find_exceeded(const Pool& pool, const Queue& queue,
                                       const Totals& job) const {
  CapList caps;
  for (const Queue* level : queue.lineage) add_queue_caps(usage_, {&pool, level}, caps);
  for (const Cap& cap : caps) {
    if (job[cap.slot] > 0 && cap.excess_with(job) > 0) return cap;
  }
  return std::nullopt;
}

bool Caps::holds_less_urgent_runs(const Cap& cap, std::int32_t priority) const {
  if (cap.scope == Cap::Scope::class_in_pool) return false;
  const auto held_in = [&](const Account& account) {
    Wide held = 0;
    if (cap.is_per_user && account.of(cap.on.user).preemptible[cap.slot] == 0) return held;
    for (const Account::OfClass& part : account.by_class) {
      if (part.is_evictable_below(priority)) held += part.allocated[cap.slot];
    }
    return held;
  };
  return (cap.scope == Cap::Scope::all_pools
              ? usage_.sum_over_pools(*cap.on.queue, held_in)
              : held_in(usage_.account(*cap.on.pool, *cap.on.queue))) > 0;
}

CapList Caps::limits_on_demand(const Pool& pool, const Queue& queue) const {
  CapList limits;
  if (!have_classes_caps_ && !queue.inherited.has_caps) return limits;
  const Account& account = usage_.account(pool, queue);
  const auto limit_by = [&](const Totals& excess) {
    for (Slot slot = 0; slot < excess.size(); ++slot) {
      if (excess[slot] <= 0) continue;
      const Wide wanted = account.allocated[slot] + account.queued[slot];
      limits.push_back({.slot = slot, .limit = wanted - excess[slot]});
    }
  };
  Totals of_classes;
  for (const Account::OfClass& part : account.by_class) {
    CapList caps;
    if (part.job_class != nullptr) add_class_caps(usage_, {&pool, &queue}, *part.job_class, caps);
    if (!caps.empty()) add_excess(caps, part, of_classes);
  }
  limit_by(of_classes);
  if (!queue.inherited.has_caps) return limits;

  Totals of_users;
  for (const auto& [user, part] : account.by_user) {
    if (queue.spec.user_caps.empty()) break;
    CapList caps;
    add_user_caps(usage_, {&pool, &queue, user}, caps);
    add_excess(caps, part, of_users);
  }
  limit_by(of_users);

  CapList own;
  add_queue_caps(usage_, {&pool, &queue}, own);
  for (const Cap& cap : own) {
    const Wide held_elsewhere = cap.held - account.allocated[cap.slot];
    limits.push_back({.slot = cap.slot, .limit = std::max<Wide>(cap.limit - held_elsewhere, 0)});
  }
  return limits;
}

std::vector<LimitStanding> Caps::report(const Queue& queue) const {
  std::vector<LimitStanding> limits;
  for (const AmountCap& cap : queue.spec.amount_caps) {
    const std::optional<Slot> slot = capacity_.fleet().slots().find(cap.resource);
    const Pool* pool = capacity_.find_pool(cap.pool);
    Wide held = 0;
    if (slot && cap.pool.empty()) held = usage_.allocated(queue)[*slot];
    if (slot && pool != nullptr) held = usage_.account(*pool, queue).allocated[*slot];
    limits.push_back({cap, held});
  }
  return limits;
}

std::string Caps::word(const Cap& cap, const Queue& queue, const Charge& charge) const {
  const std::string& name = capacity_.fleet().slots().name(cap.slot);
  const auto words = [&](Wide amount) { return describe_amount(name, amount); };
  std::string text = fmt::format("{}needs {}; ", charge.members > 1 ? "its gang " : "",
                                 words(charge.total[cap.slot]));
  if (cap.scope == Cap::Scope::floating) {
    text += fmt::format("the pool has {}", words(cap.limit));
  } else {
    text += fmt::format("{}{} is capped at {} {}", cap.is_per_user ? "each user of " : "",
                        word_queue(*cap.on.queue, queue), words(cap.limit),
                        cap.scope == Cap::Scope::all_pools ? "over all pools" : "in this pool");
  }
  if (cap.scope == Cap::Scope::class_in_pool) text += " for class " + charge.job_class->name;
  if (charge.total[cap.slot] > cap.limit) return text;
  text +=
      fmt::format(", with {} in use{}", words(cap.held), cap.is_per_user ? " by its owner" : "");
  if (cap.reserved > 0) {
    text += fmt::format(" and {} reserved for another job", words(cap.reserved));
  }
  return text;
}

std::string word_queue(const Queue& queue, const Queue& own) {
  if (&queue == &own) return "queue " + own.spec.name;
  return fmt::format("queue {} (above {})", queue.spec.name, own.spec.name);
}

}  // namespace berth::scheduler
