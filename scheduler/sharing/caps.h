#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "scheduler/sharing/guarantees.h"
#include "scheduler/state/reservations/reservations.h"

namespace berth::scheduler {

struct Cap {
  enum class Scope : std::uint8_t { class_in_pool, queue_in_pool, all_pools, floating };

  Scope scope = Scope::queue_in_pool;
  Slot slot = 0;
  Wide limit = 0;
  Wide held = 0;
  // Its queue is the one that has the cap, which may be above the job's.
  Payer on;
  const JobClass* job_class = nullptr;
  bool is_per_user = false;
  // The part of `held` that is victims', who may yet be spared.
  Wide evicted = 0;
  // Kept for another job's reservation.
  Wide reserved = 0;
  // Set if only this keeps the job from the cap. Nobody is evicted for that.
  const LimitReservation* held_up_by = nullptr;

  [[nodiscard]] LimitName name() const;
  // Whether such a job's resources count towards it.
  [[nodiscard]] bool counts(const Payer& payer, const JobClass* of_class) const;
  [[nodiscard]] Wide excess_with(const Totals& job) const {
    return held + reserved + job[slot] - limit;
  }
};

using CapList = absl::InlinedVector<Cap, 2>;

// Caps on what a queue, or each of its users, may hold, and the floating resources that a pool may
// hand out. A job must keep to those of its queue and of all above it.
class Caps {
 public:
  // `evicted` is what victims hold whose evictions are not yet committed.
  Caps(const Capacity& capacity, const Usage& usage, const Usage& evicted, const Runs& runs,
       const Reservations& reservations, const Guarantees& guarantees)
      : capacity_(capacity),
        usage_(usage),
        evicted_(evicted),
        runs_(runs),
        reservations_(reservations),
        guarantees_(guarantees) {}

  // A floating resource of which the pool has less than the job needs.
  [[nodiscard]] std::optional<Slot> find_floating_excess(const Pool& pool,
                                                         const Charge& charge) const;
  // A cap that the job would exceed even if its queue held nothing.
  [[nodiscard]] std::optional<Cap> find_impossible(const Pool& pool, const Queue& queue,
                                                   const Charge& charge) const;
  // The caps that the job would exceed now, its own queue's first. What other jobs have reserved
  // counts as held, unless a guarantee goes before them, and so do victims that may yet be spared.
  // A deferred reservation does not count if the job `ends` before it.
  [[nodiscard]] CapList list_reached(const Payer& payer, const Charge& charge, JobId job,
                                     Time ends = Time::max()) const;
  // Those that it would not exceed, but for the part that is being gathered for a larger job. It
  // may pass if it `ends` in time.
  [[nodiscard]] CapList list_held_up(const Payer& payer, const Charge& charge, JobId job,
                                     Time ends) const;
  // The guarantee that the job would threaten, once a larger job that waits for guarantees' sake
  // had started.
  [[nodiscard]] std::optional<Guarantees::Promise> find_threatened_later(const Payer& payer,
                                                                         const Charge& charge,
                                                                         JobId job) const;
  // Every cap that the job counts towards, reached or not.
  [[nodiscard]] CapList list_all(const Payer& payer, const Charge& charge) const {
    return list_for(usage_, payer, charge);
  }
  // Whether more is held than a cap on such a job allows, as after a cap was lowered or a queue
  // moved.
  [[nodiscard]] bool is_overdrawn(const Payer& payer, const Charge& charge) const;
  // A cap across classes and users that any job of at least this size would exceed.
  [[nodiscard]] std::optional<Cap> find_exceeded(const Pool& pool, const Queue& queue,
                                                 const Totals& job) const;
  // Whether preemptible runs of a class below that priority are under the cap's queue.
  [[nodiscard]] bool holds_less_urgent_runs(const Cap& cap, std::int32_t priority) const;

  // The most of each capped resource that the queue's own caps let its jobs have in the pool.
  [[nodiscard]] CapList limits_on_demand(const Pool& pool, const Queue& queue) const;
  // The queue's own caps by amount.
  [[nodiscard]] std::vector<LimitStanding> report(const Queue& queue) const;

  [[nodiscard]] std::string word(const Cap& cap, const Queue& queue, const Charge& charge) const;

 private:
  [[nodiscard]] bool holds_up(const LimitReservation& other, const Payer& payer,
                              const Charge& charge, JobId job) const;
  // Each adds those that the payer's queue itself has.
  void add_fractions(const Fractions& fractions, Cap cap, const Totals& held, CapList& caps) const;
  void add_class_caps(const Usage& usage, const Payer& on, const JobClass& job_class,
                      CapList& caps) const;
  void add_queue_caps(const Usage& usage, const Payer& on, CapList& caps) const;
  void add_user_caps(const Usage& usage, const Payer& on, CapList& caps) const;
  // Only those on resources that the job asks for.
  [[nodiscard]] CapList list_for(const Usage& usage, const Payer& payer,
                                 const Charge& charge) const;

  const Capacity& capacity_;
  const Usage& usage_;
  const Usage& evicted_;
  const Runs& runs_;
  const Reservations& reservations_;
  const Guarantees& guarantees_;
  const bool have_classes_caps_ =
      std::ranges::any_of(capacity_.config().priority_classes, [](const auto& job_class) {
        const FractionCaps& caps = job_class.second.caps_per_queue;
        return !caps.in_any_pool.empty() || !caps.by_pool.empty();
      });
};

// "queue vision", or "queue research (above vision)".
[[nodiscard]] std::string word_queue(const Queue& queue, const Queue& own);

}  // namespace berth::scheduler
