#pragma once

#include <map>
#include <vector>

#include "scheduler/sharing/budgets.h"
#include "scheduler/sharing/caps.h"
#include "scheduler/sharing/division.h"
#include "scheduler/sharing/guarantees.h"
#include "scheduler/state/runs/demand.h"

namespace berth::scheduler {

// Nodes that jobs compete for: all of a pool that jobs can use, or those that suit some jobs.
struct Contest {
  const Pool* pool = nullptr;
  // Null for the whole pool.
  const GroupIds* groups = nullptr;
  Division division;
  // The leaves that may lose runs to fair share, furthest over first.
  std::vector<const Queue*> over_share;
  // The least of each resource that a waiting or preemptible job needs.
  Totals least_need;
  // One of those leaves, or a queue above it, would stay whole without such a job.
  bool has_spare_runs = false;
};

struct Contests {
  Version made_at = 0;
  Contest whole;
  // A share of the whole is of no use to jobs that suit only some nodes, if others hold those.
  // Empty while nothing can be evicted.
  std::map<GroupIds, Contest> parts;
  // While there are guarantees: all leaves with runs that can be evicted, furthest over first.
  std::vector<const Queue*> preemptible;

  // Null if there is none.
  [[nodiscard]] const Contest* find_part(const GroupIds& groups) const {
    const auto found = parts.find(groups);
    return found == parts.end() ? nullptr : &found->second;
  }
};

// Measures what a pool has and what its queues want, and has it divided.
class Divider {
 public:
  struct Sources {
    const Capacity& capacity;
    const Runs& runs;
    const Demand& demand;
    const Usage& usage;
    const Consumption& consumption;
    const Caps& caps;
    const Guarantees& guarantees;
    const Budgets& budgets;
    const ChangeTracker& changes;
  };

  explicit Divider(const Sources& sources) : from_(sources) {}

  void divide(const Pool& pool, Contests& contests);

 private:
  // Waiting jobs that suit only some of the nodes.
  struct Confined {
    const GroupIds* groups = nullptr;
    const absl::btree_map<std::uint32_t, Totals>* queued_by_queue = nullptr;
    Totals supply;
  };

  void list_active_queues(const Pool& pool);
  void list_usable_groups(const Pool& pool);
  void list_confined_jobs(const Pool& pool);
  [[nodiscard]] Totals supply_of(const Pool& pool, const GroupIds* groups) const;
  [[nodiscard]] std::vector<Division::Stock> stocks_of(const Contest& contest) const;
  void leave_out_scraps(const Contest& contest, std::vector<Division::Stock>& stocks) const;
  [[nodiscard]] bool has_room_for(const Contest& contest, const Amounts& need) const;
  void hold(Contest& contest);
  void enter(Contest& contest, Division::Member& member) const;
  void discount_confined_jobs(Contest& contest) const;
  // Gives the leaves with runs that can be evicted, furthest over first.
  std::vector<const Queue*> find_over_share(Contest& contest, bool wants_all) const;

  const Sources from_;
  // Of the pool that is being divided.
  std::vector<const Queue*> active_;
  std::vector<const nodedb::NodeGroup*> usable_;
  std::vector<Confined> confined_;
  std::optional<SizeRange::Bounds> sizes_;
};

[[nodiscard]] inline double protected_fraction(const SchedulingConfig& config, const Pool& pool) {
  return pool.config.protected_fraction_of_fair_share.value_or(
      config.protected_fraction_of_fair_share);
}

}  // namespace berth::scheduler
