#pragma once

#include <cstdint>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "scheduler/queueing/lane.h"
#include "scheduler/queueing/wait_reason.h"

namespace berth::scheduler {

// Shares out the work that starts no job in free room: searches that fail, and those for victims.
//
// A round allows only so much of it, and a queue only a part of that. If a round runs out, the
// next goes on with the queues that had no turn; once all have had one, a new lap begins. A queue
// that is cut short goes on, likewise, with the lanes that it had not reached. So costly jobs delay
// their own queue, and none is passed over for ever, however often the pool changes.
class SearchBudget {
 public:
  // A decision that costs no more is as quick to repeat as to remember, and is not charged.
  static constexpr Work negligible = 50;

  void begin_round();
  // `version` is the pool's present one.
  void begin_pass(const Pool& pool, Version version);

  // Whether the queue may begin a search.
  [[nodiscard]] bool allows(const Queue& queue) const;
  // It has spent its whole part in this very round, and gets not even cheap looks.
  [[nodiscard]] bool is_overdrawn(const Queue& queue) const;
  void charge(const Queue& queue, Work work);
  void cut_short(const Pool& pool, const Queue& queue);
  [[nodiscard]] bool was_cut_short(const Queue& queue) const;

  void remember_failure(const Lane& lane, const PoolOption& option, WaitReason reason);
  struct Failure {
    WaitReason reason = WaitReason::room;
    // The pool has changed since, so the lane is owed another search once its queue is through.
    bool is_outdated = false;
  };
  // An earlier search for the lane that is not to be repeated now.
  [[nodiscard]] std::optional<Failure> find_failure(const Lane& lane, const PoolOption& option,
                                                    const ChangeTracker& changes) const;

  // For a reserved job.
  struct Pause {
    JobId job;
    // The pool's version.
    Version failed_at = 0;
    Time until;
  };
  // Moves `pause.until` on by some times as long as the search took.
  void pause_if_costly(const Reservation& reservation, Pause pause, Work cost);
  [[nodiscard]] const Pause* find_pause(const Reservation& reservation, Time now) const {
    const Pause& pause = pools_[reservation.pool->id].pauses.at(reservation.place);
    return pause.job == reservation.job && now < pause.until ? &pause : nullptr;
  }

 private:
  struct Spending {
    Work in_lap = 0;
    Work in_round = 0;
    bool was_cut_short = false;
  };

  // One queue's way through its lanes in one pool.
  struct Progress {
    Version began_at = 0;
    bool was_cut_short = false;
    bool is_resumed = false;
    // By the lane's serial and the option's index.
    absl::flat_hash_map<std::pair<std::uint64_t, std::uint32_t>, WaitReason> failures;
  };

  struct OfPool {
    Version pass_began_at = 0;
    std::array<Pause, most_reservations_per_pool> pauses;
    absl::flat_hash_map<const Queue*, Progress> queues;
  };

  Progress& progress_of(const Pool& pool, const Queue& queue);

  Work in_round_ = 0;
  absl::flat_hash_map<const Queue*, Spending> spending_;
  ById<OfPool> pools_;
};

}  // namespace berth::scheduler
