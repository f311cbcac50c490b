#pragma once

#include <cstdint>

#include "scheduler/preemption/victim_finder.h"
#include "scheduler/queueing/wait_reason.h"

namespace berth::scheduler {

struct Decision {
  WaitReason reason = WaitReason::none;
  // The details of some reasons.
  Cap cap;
  Guarantees::Promise threatened;
  // It would threaten that only after a larger job, which goes first.
  bool threatens_later = false;
  Time rate_allows_at;
  // The search for room gave up, so there may be some after all.
  bool is_unsure = false;
  // Victims were not sought, and there may be some.
  bool may_preempt = false;

  Bindings bindings;
  std::vector<ChosenVictim> victims;
  ClaimTerms terms;

  [[nodiscard]] bool starts() const { return reason == WaitReason::none; }
};

// How far a decision goes for a job that has no free room.
enum class Depth : std::uint8_t {
  // It says `room`, which may not be all that is lacking.
  free_room,
  reason,
  victims,
};

// Whether a job starts now. Rounds, explanations and dry runs all ask here, so they cannot
// disagree. It changes nothing but what it remembers.
class Decider {
 public:
  struct Parts {
    const Capacity& capacity;
    const Runs& runs;
    const Reservations& reservations;
    const RateLimits& rate_limits;
    const Caps& caps;
    const Guarantees& guarantees;
    const Budgets& budgets;
    const NodeFinder& nodes;
    const BackfillRules& backfill;
    VictimFinder& victims;
    const WorkMeter& work;
  };

  explicit Decider(const Parts& parts) : parts_(parts) {}

  [[nodiscard]] Decision decide(const Candidate& candidate, const PoolOption& option,
                                Depth depth) const;

  // Whatever else it lacks.
  [[nodiscard]] bool has_free_room(const Candidate& candidate, const PoolOption& option) const {
    return find_free_room(candidate, option, parts_.backfill.passed_by(candidate, option)).starts();
  }

  // Another of the job's pools that has free room for it, so that preempting would be in vain.
  [[nodiscard]] const Pool* find_free_pool(const Candidate& candidate,
                                           const Pool& apart_from) const;

 private:
  // One that no eviction can lift. `caps` gets those that the job has reached.
  [[nodiscard]] std::optional<Decision> find_limit(const Candidate& candidate,
                                                   const PoolOption& option, CapList& caps) const;
  // For parts of GPUs that cannot be evicted, where taking more GPUs would threaten a guarantee.
  [[nodiscard]] std::optional<Decision> keep_to_pinned_gpus(const Candidate& candidate,
                                                            const PoolOption& option,
                                                            bool is_at_cap) const;
  [[nodiscard]] Decision find_free_room(const Candidate& candidate, const PoolOption& option,
                                        ReservationSet passes) const;
  [[nodiscard]] Decision decide_under(const CapList& caps, const Candidate& candidate,
                                      const PoolOption& option, Depth depth) const;

  const Parts parts_;
};

}  // namespace berth::scheduler
