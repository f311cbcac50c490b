#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "scheduler/state/reservations.h"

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

// Caps on what a queue may hold, and the floating resources that a pool may hand out.
class Caps {
 public:
  // `evicted` is what victims hold whose evictions are not yet committed.
  Caps(const Capacity& capacity, const Usage& usage, const Usage& evicted,
       const Reservations& reservations)
      : capacity_(capacity), usage_(usage), evicted_(evicted), reservations_(reservations) {}

  // A floating resource of which the pool has less than the job needs.
  [[nodiscard]] std::optional<Slot> find_floating_excess(const Pool& pool,
                                                         const Charge& charge) const;
  // A cap that the job would exceed even if its queue held nothing.
  [[nodiscard]] std::optional<Cap> find_impossible(const Pool& pool, const Queue& queue,
                                                   const Charge& charge) const;
  // A cap that the job would exceed now. What other jobs have reserved counts as held, and so do
  // victims that may yet be spared.
  [[nodiscard]] std::optional<Cap> find_reached(const Pool& pool, const Queue& queue,
                                                const Charge& charge, JobId job) const;
  // Whether any job of at least this size would exceed one of the queue's caps across classes.
  [[nodiscard]] bool is_queue_cap_exceeded(const Pool& pool, const Queue& queue,
                                           const Totals& job) const;

  // What the queue holds and wants in the pool, as far as its caps let it.
  [[nodiscard]] Totals capped_demand(const Pool& pool, const Queue& queue) const;

  [[nodiscard]] std::string word(const Cap& cap, const Queue& queue, const Charge& charge) const;

 private:
  using List = absl::InlinedVector<Cap, 4>;

  void add_fractions(const Pool& pool, const Fractions& fractions, Cap::Scope scope,
                     const Totals& held, List& caps) const;
  void add_class_caps(const Usage& usage, const Pool& pool, const Queue& queue,
                      const JobClass& job_class, List& caps) const;
  void add_queue_caps(const Usage& usage, const Pool& pool, const Queue& queue, List& caps) const;
  // Only those on resources that the job asks for.
  [[nodiscard]] List list_for(const Usage& usage, const Pool& pool, const Queue& queue,
                              const Charge& charge) const;

  const Capacity& capacity_;
  const Usage& usage_;
  const Usage& evicted_;
  const Reservations& reservations_;
};

}  // namespace berth::scheduler
