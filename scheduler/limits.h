#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "scheduler/site.h"
#include "scheduler/verdict.h"

// Caps on what a queue may hold, and the floating resources that a pool may hand out.

namespace berth::scheduler {

struct Cap {
  enum class Scope : std::uint8_t { class_in_pool, queue_in_pool, all_pools, floating };

  Scope scope = Scope::queue_in_pool;
  Slot slot = 0;
  Wide limit = 0;
  Wide held = 0;
  // Kept for another job's reservation.
  Wide reserved = 0;
};

// A floating resource of which the pool has less than the job needs.
[[nodiscard]] std::optional<Slot> find_floating_excess(const Site& site, const Verdict& verdict,
                                                       const Pool& pool);
// A cap that the job would exceed even if its queue held nothing.
[[nodiscard]] std::optional<Cap> find_impossible_cap(const Site& site, const Verdict& verdict,
                                                     Queue& queue, Pool& pool);
// A cap that the job would exceed now. What other jobs have reserved counts as held.
[[nodiscard]] std::optional<Cap> find_reached_cap(Site& site, const Verdict& verdict, JobId job,
                                                  Queue& queue, Pool& pool);

// Whether any cap would be exceeded with the job, leaving reservations aside.
[[nodiscard]] bool exceeds_any_cap(const Site& site, const Verdict& verdict, Queue& queue,
                                   Pool& pool);

// The same for the queue's caps across classes, and any job of at least this size.
[[nodiscard]] bool exceeds_queue_cap(const Site& site, const Pool& pool, const Account& account,
                                     const Totals& job);

// What the queue holds and wants in the pool, as far as its caps let it.
[[nodiscard]] Totals capped_demand(const Site& site, const Pool& pool, const Account& account);

[[nodiscard]] std::string word_cap(const Site& site, const Verdict& verdict, const Queue& queue,
                                   const Cap& cap);

}  // namespace berth::scheduler
