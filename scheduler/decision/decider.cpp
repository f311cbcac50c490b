#include "scheduler/decision/decider.h"

namespace berth::scheduler {

Decision Decider::decide(const Candidate& candidate, const PoolOption& option, Depth depth) const {
  if (std::optional<Decision> limited = find_limit(candidate, *option.pool)) return *limited;

  const Charge& charge = candidate.charge();
  FitMemory& memory = candidate.memory(option);
  const ReservedAccess access = parts_.backfill.access_of(candidate, option);
  const Reach reach = access == ReservedAccess::free ? Reach::all : Reach::open;
  Packing packing = parts_.nodes.find(option, charge, reach, memory);
  if (packing) return {.bindings = std::move(packing.bindings)};
  if (access == ReservedAccess::must_yield) {
    packing = parts_.nodes.find(option, charge, Reach::all, memory);
    if (packing) return {.bindings = std::move(packing.bindings), .terms = {.must_yield = true}};
  }
  Decision waits{.reason = WaitReason::room, .is_unsure = packing.answer == Answer::unknown};
  if (depth == Depth::free_room) return waits;

  if (parts_.nodes.fits_busy_cluster(option, charge, reach)) return {WaitReason::busy_executor};
  const Answer if_drained = parts_.nodes.fits_if_drained(option, charge, memory);
  if (if_drained == Answer::no) return {WaitReason::closed_nodes};
  if (if_drained == Answer::unknown) return {WaitReason::hard_to_pack};

  if (!parts_.victims.may_preempt(candidate, option)) return waits;
  waits.may_preempt = depth != Depth::victims;
  if (waits.may_preempt) return waits;
  std::optional<Preemption> preemption = parts_.victims.find(candidate, option);
  if (!preemption) return waits;
  return {.bindings = std::move(preemption->bindings),
          .victims = std::move(preemption->victims),
          .terms = {.protection = preemption->protection}};
}

std::optional<Decision> Decider::find_limit(const Candidate& candidate, const Pool& pool) const {
  const Queue& queue = candidate.queue;
  if (queue.spec.cordoned) return Decision{WaitReason::cordoned_queue};
  if (const auto cap = parts_.caps.find_reached(pool, queue, candidate.charge(), candidate.job)) {
    return Decision{.reason = WaitReason::cap, .cap = *cap};
  }
  if (const auto allowed_at = parts_.rate_limits.next_start(queue, parts_.capacity.now())) {
    return Decision{.reason = WaitReason::rate_limit, .rate_allows_at = *allowed_at};
  }
  return std::nullopt;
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
