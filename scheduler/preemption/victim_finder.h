#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/plan/plan.h"
#include "scheduler/preemption/victims.h"

namespace berth::scheduler {

struct ChosenVictim {
  Job* leader = nullptr;
  Grounds grounds = Grounds::urgency;
  // The queue whose cap the job needs its part of, if any.
  const Queue* capped = nullptr;
};

// How a job would get its room by preemption.
struct Preemption {
  Bindings bindings;
  // Empty if runs that are already stopping leave enough.
  std::vector<ChosenVictim> victims;
  ClaimTerms terms;
};

// Finds victims that make room for a whole job or gang. It relies on the pool's division, and
// changes nothing but what it remembers.
class VictimFinder {
 public:
  explicit VictimFinder(const Victims::Parts& parts)
      : parts_(parts), room_(parts.capacity, parts.runs, parts.changes, parts.work) {}

  // False if no job of that queue with at least these needs could preempt.
  [[nodiscard]] bool may_preempt(const Pool& pool, const Queue& queue, const LeastNeeds& needs);
  // A quick test that rules most jobs out.
  [[nodiscard]] bool may_preempt(const Candidate& candidate, const PoolOption& option);
  [[nodiscard]] std::optional<Preemption> find(const Candidate& candidate,
                                               const PoolOption& option);

  // False if no job of that queue, as urgent and at least as large, could evict anybody under the
  // cap.
  [[nodiscard]] bool may_preempt_under(const Cap& cap, const Queue& queue, std::int32_t priority,
                                       const Totals& job) const;
  [[nodiscard]] bool may_preempt_under(std::span<const Cap> caps, const Candidate& candidate,
                                       const PoolOption& option) const;
  // For a job that has reached those caps. `in_free_room` is where it fits as things are, if it
  // does.
  [[nodiscard]] std::optional<Preemption> find_under(std::span<const Cap> caps,
                                                     const Candidate& candidate,
                                                     const PoolOption& option,
                                                     const std::optional<Preemption>& in_free_room);

  // With the reason in words, as things stand.
  [[nodiscard]] Eviction describe(const ChosenVictim& victim, const Candidate& taker,
                                  const PoolOption& option) const;

 private:
  // All that a search depends on, apart from the pool.
  struct Attempt {
    VerdictPtr verdict;
    const PoolOption* option = nullptr;
    const Queue* parent = nullptr;
    const Contest* contest = nullptr;
    absl::InlinedVector<Standing, 2> standings;
    double fullness = 0;
    ReservationSet passes;
    ReservationSet may_disturb;
    // How many maintenance windows the job could not end before.
    std::size_t windows = 0;
    // Set if the outcome says nothing of other jobs.
    JobId special_job;

    [[nodiscard]] bool asks_as_much_as(const Attempt& other) const;
  };

  // Many queues want much the same, and each search may cost all the pool's runs.
  struct Failures {
    Version at = 0;
    std::vector<Attempt> attempts;
  };

  // The rank below which the job's victims would all be. Nothing if it may have none.
  [[nodiscard]] std::optional<Rank> reach_of(const Pool& pool, const Queue& queue, Rank rank,
                                             const Totals& job) const;
  // In the order in which to try them.
  [[nodiscard]] absl::InlinedVector<std::pair<Appeal, const Contest*>, 4> appeals_of(
      const Candidate& candidate, const PoolOption& option) const;
  [[nodiscard]] std::optional<Preemption> search_unless_hopeless(Victims& victims,
                                                                 const Candidate& candidate,
                                                                 const PoolOption& option);
  void set_terms(Preemption& preemption, const Candidate& candidate,
                 const PoolOption& option) const;
  [[nodiscard]] bool may_have_victims_already(const PoolOption& option) const;
  [[nodiscard]] std::optional<Preemption> search(Victims& victims, const PoolOption& option);
  [[nodiscard]] Packing find_unclaimed_room(Victims& victims, const PoolOption& option,
                                            RoomTally& tally);

  const Victims::Parts parts_;
  ReclaimableRoom room_;
  ById<Failures> failures_;
};

}  // namespace berth::scheduler
