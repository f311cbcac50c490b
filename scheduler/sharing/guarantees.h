#pragma once

#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/answers.h"
#include "scheduler/state/runs/demand.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// The nudge keeps 0.29 of 100 from rounding down to 28.
[[nodiscard]] inline Wide part_of_amount(double fraction, Wide amount) {
  return static_cast<Wide>(std::floor(fraction * static_cast<double>(amount) + 1e-6));
}

// Amounts that queues can always have. What a queue leaves idle is lent, but only to runs that can
// be evicted. A parent that states none has the sum of its children's.
class Guarantees {
 public:
  // One guarantee. Without a pool, it is over all pools.
  struct Promise {
    const Queue* queue = nullptr;
    const Pool* pool = nullptr;
    Slot slot = 0;
    Wide amount = 0;
  };
  using Promises = absl::InlinedVector<Promise, 2>;

  Guarantees(const Capacity& capacity, const Queues& queues, const Runs& runs, const Demand& demand,
             const Usage& usage, const ChangeTracker& changes, WorkMeter& work)
      : capacity_(capacity),
        queues_(queues),
        runs_(runs),
        demand_(demand),
        usage_(usage),
        changes_(changes),
        work_(work) {}

  [[nodiscard]] bool exist() const { return usage_.has_guarantees(); }

  // What the queue's own guarantees come to in this pool: for one over all pools, what is not held
  // in the others. They have shrunk if they must. There is one for each resource at most.
  [[nodiscard]] Promises in_pool(const Pool& pool, const Queue& queue) const;
  // Whether the queue's own guarantees have room for the job, with `more` held than now. The job
  // must ask for something that is guaranteed, and for no GPU that is not. A guarantee brings the
  // same part of the pool's other resources, and never less than goes with the job.
  [[nodiscard]] bool cover(const Pool& pool, const Queue& queue, const Totals& job,
                           const Totals& more = {}) const;
  // The lowest of these queues whose guarantees cover the job, or null.
  [[nodiscard]] const Queue* find_cover(const Pool& pool, std::span<const Queue* const> levels,
                                        const Totals& job) const;
  // False if none of these queues covers any job of at least this size.
  [[nodiscard]] bool may_cover(const Pool& pool, std::span<const Queue* const> levels,
                               const Totals& job) const;
  // A guarantee covers the job against its rival, and none covers the rival against it.
  [[nodiscard]] bool favour(const Payer& payer, const Totals& job, const Payer& rival,
                            const Totals& rival_job) const;
  // Another queue's guarantee that could no longer come back if the job started and stayed.
  [[nodiscard]] std::optional<Promise> find_threatened(const Pool& pool, const Queue& queue,
                                                       const Totals& job) const;

  // False if the job would threaten one even if nothing ran, or may.
  [[nodiscard]] bool could_leave_room_for(const Pool& pool, const Queue& queue,
                                          const Totals& job) const;

  [[nodiscard]] std::vector<GuaranteeStanding> report(const Queue& queue) const;
  [[nodiscard]] std::string word_threat(const Promise& threatened, const Queue& queue,
                                        const Charge& charge) const;

 private:
  // A pool, or null for all, and a resource.
  using Scope = std::pair<const Pool*, Slot>;
  // What is guaranteed and not held by runs that cannot be evicted. By the id of a queue, what is
  // so in the queues below it.
  struct Pledges {
    absl::flat_hash_map<std::uint32_t, Wide> below;
    Wide total = 0;
    // Below each queue, and under null in all: the few with most, of which any lineage leaves one.
    absl::flat_hash_map<const Queue*, std::vector<std::pair<Wide, const Queue*>>> idlest;
  };

  struct Supply {
    Wide usable = 0;
    Wide others = 0;
    bool has_usable_nodes = false;
  };

  // Forgets what no longer holds.
  void catch_up() const;
  [[nodiscard]] bool may_be_preemptible(const Queue& queue) const;
  [[nodiscard]] Promises stated_by(const Queue& queue) const;
  [[nodiscard]] Wide in_force(const Promise& stated) const;
  // The part of the stated guarantees that there is room for.
  [[nodiscard]] double coverage(const Scope& scope) const;
  [[nodiscard]] Wide supply(const Scope& scope) const;
  [[nodiscard]] Supply supply_in(const Pool& pool, Slot slot) const;
  // What its caps across classes leave beside the runs that cannot be evicted.
  [[nodiscard]] std::optional<Wide> room_under_caps(const Scope& scope, const Queue& queue,
                                                    bool as_stated) const;
  [[nodiscard]] Wide fixed(const Scope& scope, const Queue& queue) const;
  [[nodiscard]] Wide guaranteed(const Scope& scope, const Queue& queue, bool as_stated) const;
  // With `as_stated`, as if nothing ran and nothing had shrunk.
  [[nodiscard]] Pledges sum_pledges(const Scope& scope, bool as_stated) const;
  [[nodiscard]] std::optional<Promise> find_threatened(const Scope& scope, const Pool& pool,
                                                       const Queue& queue, Wide amount) const;
  [[nodiscard]] std::optional<Promise> find_idle(const Scope& scope, const Queue* under,
                                                 const Queue& apart_from) const;

  const Capacity& capacity_;
  const Queues& queues_;
  const Runs& runs_;
  const Demand& demand_;
  const Usage& usage_;
  const ChangeTracker& changes_;
  WorkMeter& work_;

  // Of one revision of the queues and of the fleet.
  struct Tree {
    std::pair<std::uint64_t, nodedb::Fleet::Revision> revisions;
    // Those with guarantees and all above them, deepest first.
    std::vector<const Queue*> queues;
    absl::flat_hash_map<const Queue*, Promises> stated;
    // Has every scope that a guarantee names.
    absl::flat_hash_map<Scope, Wide> stated_sums;
  };
  // Of one version of all pools.
  struct State {
    Version version = 0;
    absl::flat_hash_map<Scope, Wide> supplies;
    std::map<Scope, Pledges> pledges;
  };
  mutable Tree tree_;
  mutable State state_;
};

}  // namespace berth::scheduler
