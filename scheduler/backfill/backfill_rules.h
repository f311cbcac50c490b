#pragma once

#include <cstdint>

#include "scheduler/queueing/lane.h"
#include "scheduler/sharing/share_tree.h"

namespace berth::scheduler {

// On what terms a job may use the room of a reservation.
enum class ReservedAccess : std::uint8_t {
  barred,
  // It is preemptible, and is evicted when the reserved job can start.
  must_yield,
  // It is the reserved job, will have ended in time, is more urgent, or is guaranteed.
  free,
};

// EASY backfilling: nothing may start that would still be in the reserved job's way when its time
// comes.
class BackfillRules {
 public:
  BackfillRules(const Capacity& capacity, const Reservations& reservations, const ShareTree& shares)
      : capacity_(capacity), reservations_(reservations), shares_(shares) {}

  [[nodiscard]] ReservedAccess access_of(const Candidate& candidate, const PoolOption& option,
                                         const Reservation& reservation) const;
  // The host's reservations to which its access is free.
  [[nodiscard]] ReservationSet passed_by(const Candidate& candidate,
                                         const PoolOption& option) const;
  // False if no job with at least these needs could use reserved room.
  [[nodiscard]] bool may_have_access(const Pool& pool, const Queue& queue,
                                     const LeastNeeds& needs) const;
  // Whether the candidate's queue has the better claim by fair share: of the pool, or else of the
  // nodes that suit it.
  [[nodiscard]] bool has_better_claim(const Candidate& candidate,
                                      const Reservation& reservation) const;
  // Whether the candidate may evict on the reserved nodes.
  [[nodiscard]] bool may_evict_beside(const Candidate& candidate,
                                      const Reservation& reservation) const;
  // Whether a backfilled run, once evicted, could take its room straight back by fair share.
  [[nodiscard]] bool is_entitled_to_stay(const Allocation& run, const Charge& of_its_gang,
                                         const Reservation& reservation) const;
  // When the reserved job will have its room, if that can be promised.
  [[nodiscard]] std::optional<Time> promise_of(const Reservation& reservation) const;

 private:
  [[nodiscard]] std::uint32_t seconds_to_pass(const Candidate& candidate,
                                              const Reservation& reservation) const;
  [[nodiscard]] bool ends_in_time(std::uint32_t seconds, const Reservation& reservation) const;
  [[nodiscard]] Standing standing_against(const Contest& contest, const Reservation& reservation,
                                          const Queue& rival) const;

  const Capacity& capacity_;
  const Reservations& reservations_;
  const ShareTree& shares_;
};

}  // namespace berth::scheduler
