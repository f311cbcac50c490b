#include "scheduler/decision/decider.h"

namespace berth::scheduler {
namespace {

Reach reach_with(ReservedAccess access) {
  return access == ReservedAccess::free ? Reach::all : Reach::open;
}

Decision starting_by(Preemption preemption) {
  return {.bindings = std::move(preemption.bindings),
          .victims = std::move(preemption.victims),
          .terms = preemption.terms};
}

}  // namespace

Decision Decider::decide(const Candidate& candidate, const PoolOption& option, Depth depth) const {
  CapList caps;
  if (std::optional<Decision> limited = find_limit(candidate, option, caps)) return *limited;
  if (!caps.empty()) return decide_under(caps, candidate, option, depth);

  const ReservedAccess access = parts_.backfill.access_of(candidate, option);
  Decision decision = find_free_room(candidate, option, access);
  if (decision.starts() || depth == Depth::free_room) return decision;

  const Charge& charge = candidate.charge();
  if (parts_.nodes.fits_busy_cluster(option, charge, reach_with(access))) {
    return {WaitReason::busy_executor};
  }
  const Answer if_drained = parts_.nodes.fits_if_drained(option, charge, candidate.memory(option));
  if (if_drained == Answer::no) return {WaitReason::closed_nodes};
  if (if_drained == Answer::unknown) return {WaitReason::hard_to_pack};

  if (!parts_.victims.may_preempt(candidate, option)) return decision;
  decision.may_preempt = depth != Depth::victims;
  if (decision.may_preempt) return decision;
  std::optional<Preemption> preemption = parts_.victims.find(candidate, option);
  return preemption ? starting_by(std::move(*preemption)) : decision;
}

std::optional<Decision> Decider::find_limit(const Candidate& candidate, const PoolOption& option,
                                            CapList& caps) const {
  const Pool& pool = *option.pool;
  const Queue& queue = candidate.queue;
  const Charge& charge = candidate.charge();
  if (queue.is_cordoned()) return Decision{WaitReason::cordoned_queue};
  if (parts_.budgets.find_spent(queue, charge.total)) return Decision{WaitReason::budget};
  caps = parts_.caps.list_reached(candidate.payer(pool), charge, candidate.job);
  if (!caps.empty() && !parts_.victims.may_preempt_under(caps, candidate, option)) {
    return Decision{.reason = WaitReason::cap, .cap = caps.front()};
  }
  if (!charge.job_class->rules.preemptible) {
    if (const auto threatened = parts_.guarantees.find_threatened(pool, queue, charge.total)) {
      return Decision{.reason = WaitReason::guarantee, .threatened = *threatened};
    }
  }
  if (const auto allowed_at = parts_.rate_limits.next_start(queue, parts_.capacity.now())) {
    return Decision{.reason = WaitReason::rate_limit, .rate_allows_at = *allowed_at};
  }
  return std::nullopt;
}

Decision Decider::find_free_room(const Candidate& candidate, const PoolOption& option,
                                 ReservedAccess access) const {
  const Charge& charge = candidate.charge();
  FitMemory& memory = candidate.memory(option);
  Packing packing = parts_.nodes.find(option, charge, reach_with(access), memory);
  if (packing) return {.bindings = std::move(packing.bindings)};
  if (access == ReservedAccess::must_yield) {
    packing = parts_.nodes.find(option, charge, Reach::all, memory);
    if (packing) return {.bindings = std::move(packing.bindings), .terms = {.must_yield = true}};
  }
  return {.reason = WaitReason::room, .is_unsure = packing.answer == Answer::unknown};
}

Decision Decider::decide_under(const CapList& caps, const Candidate& candidate,
                               const PoolOption& option, Depth depth) const {
  Decision waits{
      .reason = WaitReason::cap, .cap = caps.front(), .may_preempt = depth == Depth::reason};
  if (depth != Depth::victims) return waits;
  Decision free = find_free_room(candidate, option, parts_.backfill.access_of(candidate, option));
  std::optional<Preemption> preemption;
  if (free.starts()) preemption = {.bindings = std::move(free.bindings), .terms = free.terms};
  preemption = parts_.victims.find_under(caps, candidate, option, preemption);
  return preemption ? starting_by(std::move(*preemption)) : waits;
}

const Pool* Decider::find_free_pool(const Candidate& candidate, const Pool& apart_from) const {
  constexpr Work most_work = 300'000;
  const Work start = parts_.work.total();
  for (const PoolVerdict& other : candidate.verdict->pools) {
    if (parts_.work.since(start) > most_work) break;
    if (other.pool == &apart_from || other.home() == nullptr) continue;
    if (decide(candidate, *other.home(), Depth::free_room).starts()) return other.pool;
  }
  return nullptr;
}

}  // namespace berth::scheduler
