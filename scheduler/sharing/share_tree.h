#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/answers.h"
#include "scheduler/sharing/caps.h"
#include "scheduler/state/demand.h"

namespace berth::scheduler {

// Shares closer than this are equal. A thousandth of a CPU among a billion is still more.
constexpr double share_tolerance = 1e-13;

// Where one more job would leave a queue, against its entitlement. Serving queues in this order
// brings each within one job of its entitlement; going by share alone would favour heavy queues.
enum class Standing : std::uint8_t { within, crossing, beyond };

struct Prospect {
  Standing standing = Standing::within;
  // The queue's share with the job.
  double share = 0;
};

// One queue's part of a pool, in dominant shares.
struct Share {
  double demand = 0;
  double capped_demand = 0;
  double fair_share = 0;
  double entitlement = 0;
  // The entitlement before it is cut to the demand.
  double ceiling = 0;
};

// A job that would take back its queue's share.
struct Reclaimer {
  Prospect prospect;
  double entitlement = 0;
  std::int32_t priority = 0;
};

// What a search has taken from a queue so far: in all, and of classes as urgent as the reclaimer's.
struct Losses {
  Totals all;
  Totals as_urgent;
};

// Weighted dominant resource fairness within each pool, whose queues are the children of one root.
// It says in what order queues are served, what each is entitled to, and who may take from whom.
//
// Entitlements are as of the last `divide`; what a queue holds is always as of now.
class ShareTree {
 public:
  struct Sources {
    const Capacity& capacity;
    const Runs& runs;
    const Demand& demand;
    const Usage& usage;
    const Caps& caps;
    const ChangeTracker& changes;
  };

  explicit ShareTree(const Sources& sources) : from_(sources) {}

  // Costs nothing if the pool has not changed.
  void divide(const Pool& pool);

  [[nodiscard]] const Share& share(const Pool& pool, const Queue& queue) const;
  // The share that the queue holds, with `more` added.
  [[nodiscard]] double held(const Pool& pool, const Queue& queue, const Totals& more = {}) const;
  [[nodiscard]] Prospect prospect(const Pool& pool, const Queue& queue, const Totals& job) const;
  // The same for a job that the queue already runs.
  [[nodiscard]] Standing standing_of_run(const Pool& pool, const Queue& queue,
                                         const Totals& job) const;
  [[nodiscard]] QueueShare report(const Pool& pool, const Queue& queue) const;

  // False if no job of that queue, of at least this size, could evict for fair share.
  [[nodiscard]] bool may_reclaim(const Pool& pool, const Queue& queue, const Totals& job) const;
  [[nodiscard]] Reclaimer reclaimer(const Pool& pool, const Queue& queue,
                                    const Charge& charge) const;
  // Of two reclaimers of one standing, the one with less of this may take from more queues.
  [[nodiscard]] double fullness(const Pool& pool, const Reclaimer& taker) const {
    const bool matters =
        protected_fraction(pool) < 1 && taker.prospect.standing == Standing::within;
    return matters ? taker.prospect.share / taker.entitlement : 0;
  }
  // The queues that may lose runs to fair share, furthest over first.
  [[nodiscard]] const std::vector<const Queue*>& over_share(const Pool& pool) const {
    return divisions_[pool.id].over_share;
  }
  // False if the queue could not lose even the smallest run to it.
  [[nodiscard]] bool may_lose_any(const Pool& pool, const Queue& queue,
                                  const Reclaimer& taker) const;
  [[nodiscard]] bool may_lose(const Pool& pool, const Queue& queue, const Losses& so_far,
                              const Charge& victim, const Reclaimer& taker) const;

 private:
  struct Division {
    Version made_at = 0;
    // By queue id.
    std::vector<Share> shares;
    std::vector<const Queue*> over_share;
    // The least of each resource that a waiting or preemptible job needs.
    Totals least_need;
    // Some queue would stay whole without such a job.
    bool has_spare_runs = false;
  };

  [[nodiscard]] Prospect prospect(const Pool& pool, const Queue& queue, const Totals& job,
                                  int jobs_held) const;
  [[nodiscard]] bool may_lose(const Pool& pool, const Queue& queue, const Totals& held,
                              const Totals& lost, const Reclaimer& taker) const;
  [[nodiscard]] double protected_fraction(const Pool& pool) const;
  [[nodiscard]] SizeRange::Bounds size_bounds(const Pool& pool) const;
  [[nodiscard]] bool has_room_for(const Pool& pool, const Amounts& need) const;
  [[nodiscard]] double usable_share(const Pool& pool) const;
  void find_over_share(const Pool& pool, std::span<const Queue* const> active, Division& division);

  const Sources from_;
  ById<Division> divisions_;
};

}  // namespace berth::scheduler
