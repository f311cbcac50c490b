#include "scheduler/decision/decider.h"

namespace berth::scheduler {
namespace {

Decision starting_by(Preemption preemption) {
  return {.bindings = std::move(preemption.bindings),
          .victims = std::move(preemption.victims),
          .terms = preemption.terms};
}

}  // namespace

Decision Decider::decide(const Candidate& candidate, const PoolOption& option, Depth depth) const {
  CapList caps;
  if (std::optional<Decision> limited = find_limit(candidate, option, caps)) return *limited;
  if (auto kept = keep_to_pinned_gpus(candidate, option, !caps.empty())) return *std::move(kept);
  if (!caps.empty()) return decide_under(caps, candidate, option, depth);

  const ReservationSet passes = parts_.backfill.passed_by(candidate, option);
  Decision decision = find_free_room(candidate, option, passes);
  if (decision.starts() || depth == Depth::free_room) return decision;

  RoomRequest request = candidate.request(option, parts_.capacity.now());
  if (parts_.nodes.fits_busy_cluster(request, passes)) return {WaitReason::busy_executor};
  const Answer if_drained = parts_.nodes.fits_if_drained(request);
  if (if_drained == Answer::no) {
    request.ends_by = Time{};
    return {parts_.nodes.fits_if_drained(request) == Answer::no ? WaitReason::closed_nodes
                                                                : WaitReason::maintenance};
  }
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
  const Time ends = expected_end(parts_.capacity.now(), candidate.limit_seconds);
  caps = parts_.caps.list_reached(candidate.payer(pool), charge, candidate.job, ends);
  if (!caps.empty() && !parts_.victims.may_preempt_under(caps, candidate, option)) {
    return Decision{.reason = WaitReason::cap, .cap = caps.front()};
  }
  if (caps.empty()) {
    const CapList held_up =
        parts_.caps.list_held_up(candidate.payer(pool), charge, candidate.job, ends);
    if (!held_up.empty()) return Decision{.reason = WaitReason::cap, .cap = held_up.front()};
  }
  if (!charge.job_class->rules.preemptible) {
    if (const auto threatened = parts_.guarantees.find_threatened(pool, queue, charge.total)) {
      return Decision{.reason = WaitReason::guarantee, .threatened = *threatened};
    }
    if (const auto later =
            parts_.caps.find_threatened_later(candidate.payer(pool), charge, candidate.job)) {
      return Decision{
          .reason = WaitReason::guarantee, .threatened = *later, .threatens_later = true};
    }
  }
  if (const auto allowed_at = parts_.rate_limits.next_start(queue, parts_.capacity.now())) {
    return Decision{.reason = WaitReason::rate_limit, .rate_allows_at = *allowed_at};
  }
  return std::nullopt;
}

std::optional<Decision> Decider::keep_to_pinned_gpus(const Candidate& candidate,
                                                     const PoolOption& option,
                                                     bool is_at_cap) const {
  if (option.members.are_plain() || candidate.verdict->rules().preemptible ||
      !parts_.guarantees.exist()) {
    return std::nullopt;
  }
  Wide gpus = 0;
  for (std::size_t kind = 0; kind < option.members.kinds().size(); ++kind) {
    const Amount part = candidate.verdict->charges[kind][nodedb::gpu_slot];
    const Wide members = option.members.kinds()[kind].members;
    const Amount per_gpu = is_part_of_gpu(part) ? one_gpu / part : 1;
    gpus += is_part_of_gpu(part) ? (members + per_gpu - 1) / per_gpu * one_gpu : members * part;
  }
  Totals devices;
  devices.set(nodedb::gpu_slot, gpus);
  const auto threatened = parts_.guarantees.find_threatened(*option.pool, candidate.queue, devices);
  if (!threatened) return std::nullopt;
  if (candidate.charge().members == 1 && !is_at_cap) {
    const std::optional<Binding> binding = parts_.nodes.find_on_pinned_gpu(
        candidate.request(option, parts_.capacity.now()),
        parts_.backfill.passed_by(candidate, option), parts_.runs.on(*option.host));
    if (binding) return Decision{.bindings = {*binding}};
  }
  return Decision{.reason = WaitReason::guarantee, .threatened = *threatened};
}

Decision Decider::find_free_room(const Candidate& candidate, const PoolOption& option,
                                 ReservationSet passes) const {
  const RoomRequest request = candidate.request(option, parts_.capacity.now());
  Packing packing = parts_.nodes.find(request, passes);
  if (packing) return {.bindings = std::move(packing.bindings)};
  for (const Reservation& lender : parts_.reservations.in(*option.host)) {
    if (passes.has(lender.place) ||
        parts_.backfill.access_of(candidate, option, lender) != ReservedAccess::must_yield) {
      continue;
    }
    packing = parts_.nodes.find(request, passes.with(lender.place));
    if (packing) return {.bindings = std::move(packing.bindings), .terms = {.yields_to = &lender}};
  }
  return {.reason = WaitReason::room, .is_unsure = packing.answer == Answer::unknown};
}

Decision Decider::decide_under(const CapList& caps, const Candidate& candidate,
                               const PoolOption& option, Depth depth) const {
  Decision waits{
      .reason = WaitReason::cap, .cap = caps.front(), .may_preempt = depth == Depth::reason};
  if (depth != Depth::victims) return waits;
  Decision free = find_free_room(candidate, option, parts_.backfill.passed_by(candidate, option));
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
