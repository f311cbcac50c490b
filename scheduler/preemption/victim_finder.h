#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/plan/plan.h"
#include "scheduler/preemption/victims.h"

namespace berth::scheduler {

// How a job would get its room by preemption.
struct Preemption {
  Bindings bindings;
  // Leaders. Empty if runs that are already stopping leave enough.
  std::vector<std::pair<Job*, Grounds>> victims;
  Protection protection;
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

  // With the reason in words, as things stand.
  [[nodiscard]] Eviction describe(Job& victim, Grounds grounds, const Candidate& taker,
                                  const PoolOption& option) const;

 private:
  // All that a search depends on, apart from the pool.
  struct Attempt {
    VerdictPtr verdict;
    const PoolOption* option = nullptr;
    Standing standing = Standing::within;
    double fullness = 0;
    nodedb::Access access = nodedb::Access::open;
    bool may_disturb_reservation = false;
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
  [[nodiscard]] bool may_have_victims_already(const PoolOption& option) const;
  [[nodiscard]] std::optional<Preemption> search(Victims& victims, const Candidate& candidate,
                                                 const PoolOption& option);
  [[nodiscard]] Packing find_unclaimed_room(Victims& victims, const PoolOption& option,
                                            RoomTally& tally);

  const Victims::Parts parts_;
  ReclaimableRoom room_;
  ById<Failures> failures_;
};

}  // namespace berth::scheduler
