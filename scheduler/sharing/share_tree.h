#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/sharing/divider.h"

namespace berth::scheduler {

// Where one more job would leave a queue, against its entitlement. Serving queues in this order
// brings each within one job of its entitlement; going by share alone would favour heavy queues.
enum class Standing : std::uint8_t { within, crossing, beyond };

// Of one queue, among its siblings.
struct Prospect {
  Standing standing = Standing::within;
  // The share that it would hold with the job, beyond its guarantee and by weight. Its share now
  // would put a queue at 10% whose job takes 80% of the pool ahead of one at 11% that wants one
  // core.
  double cost = 0;
  // What it would hold for each part that it is entitled to.
  double fullness = 0;
};

// A job that would take back its queue's share.
struct Reclaimer {
  const Contest* contest = nullptr;
  const Queue* queue = nullptr;
  Totals job;
  std::int32_t priority = 0;
  // One for each queue of the lineage. A standing is that of the queues up to there together:
  // beyond if any is, or else within if any is.
  absl::InlinedVector<Prospect, 2> levels;
};

// What a search has taken from a queue so far: in all, and of classes as urgent as the reclaimer's.
struct Losses {
  Totals all;
  Totals as_urgent;
};

// For each queue of a victim's lineage.
using Toll = absl::flat_hash_map<const Queue*, Losses>;

// Weighted fair sharing of each pool among the tree of queues. It says in what order queues are
// served, what each is entitled to, and who may take from whom.
//
// Entitlements are as of the last `divide`; what a queue holds is always as of now.
class ShareTree {
 public:
  explicit ShareTree(const Divider::Sources& sources) : from_(sources), divider_(sources) {}

  // Costs nothing if the pool has not changed.
  void divide(const Pool& pool);
  [[nodiscard]] const Contests& contests(const Pool& pool) const { return contests_[pool.id]; }
  [[nodiscard]] const Guarantees& guarantees() const { return from_.guarantees; }

  [[nodiscard]] const Share& share(const Pool& pool, const Queue& queue) const;
  // The share that the queue holds, with `more` added.
  [[nodiscard]] double held(const Pool& pool, const Queue& queue, const Totals& more = {}) const;
  // As if it held `more` than it does.
  [[nodiscard]] Prospect prospect(const Pool& pool, const Queue& queue, const Totals& job,
                                  const Totals& more = {}) const {
    return prospect(contests(pool).whole, queue, job, more);
  }
  // On the levels on which the queue competes with its rival.
  [[nodiscard]] Standing standing_against(const Contest& contest, const Queue& queue,
                                          const Queue& rival, const Totals& job,
                                          const Totals& more = {}) const;
  // Of a queue's users, the one with less of this goes first.
  [[nodiscard]] std::pair<double, std::uint64_t> use_by(const Payer& user, const Totals& job,
                                                        const Totals& more) const;
  [[nodiscard]] QueueShare report(const Pool& pool, const Queue& queue) const;

  // False if no job of that queue, of at least this size, could evict for fair share.
  [[nodiscard]] bool may_reclaim(const Pool& pool, const Queue& queue, const Totals& job) const;
  [[nodiscard]] bool may_reclaim(const Contest& contest, const Queue& queue,
                                 const Totals& job) const;
  [[nodiscard]] Reclaimer reclaimer(const Contest& contest, const Queue& queue,
                                    const Charge& charge) const;
  // Of two reclaimers of one standing, the one with less of this may take from more queues.
  [[nodiscard]] double fullness(const Reclaimer& taker) const;
  // Whether the queue holds more than it is entitled to, of something that the job asks for.
  [[nodiscard]] bool is_over(const Contest& contest, const Queue& queue, const Totals& job,
                             const Toll& so_far = {}) const;
  // False if the queue could not lose even the smallest run to it.
  [[nodiscard]] bool may_lose_any(const Queue& queue, const Reclaimer& taker) const {
    return may_lose(queue, {}, nullptr, taker);
  }
  [[nodiscard]] bool may_lose(const Queue& queue, const Toll& so_far, const Charge& victim,
                              const Reclaimer& taker) const {
    return may_lose(queue, so_far, &victim, taker);
  }

 private:
  [[nodiscard]] Prospect prospect(const Contest& contest, const Queue& queue, const Totals& job,
                                  const Totals& more) const;
  [[nodiscard]] absl::InlinedVector<Prospect, 2> levels_of(const Contest& contest,
                                                           const Queue& queue,
                                                           const Totals& job) const;
  [[nodiscard]] bool may_lose(const Queue& queue, const Toll& so_far, const Charge* victim,
                              const Reclaimer& taker) const;
  [[nodiscard]] Totals held_in(const Contest& contest, const Queue& queue) const;

  const Divider::Sources from_;
  Divider divider_;
  ById<Contests> contests_;
};

}  // namespace berth::scheduler
