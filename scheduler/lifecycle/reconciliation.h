#pragma once

#include <span>
#include <string_view>

#include "scheduler/commands.h"
#include "scheduler/health/node_health.h"
#include "scheduler/lifecycle/endings.h"
#include "scheduler/lifecycle/leases.h"

namespace berth::scheduler {

// Brings what we believe into line with what executors say: of nodes, of single runs, and of all
// the runs that they hold.
class Reconciliation {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    jobdb::Journal& journal;
    Capacity& capacity;
    Runs& runs;
    Consumption& consumption;
    ChangeTracker& changes;
    Plan& plan;
    Leases& leases;
    Endings& endings;
    NodeHealth& health;
    RunHistory& history;
  };

  explicit Reconciliation(const Parts& parts) : parts_(parts) {}

  void refresh(std::span<const ExecutorRecord> records);
  void take_listing(const RunListing& listing);
  [[nodiscard]] std::vector<RunListing> listings() const;
  void take_report(std::string_view executor, const RunReport& report);

  // The next `lose_abandoned_runs` then looks for runs whose nodes have gone.
  void note_restored_run() { has_restored_runs_ = true; }
  // Loses the runs of executors that have been silent past their lease.
  void lose_abandoned_runs();
  [[nodiscard]] std::optional<Time> next_wakeup() const;

 private:
  template <typename Visitor>
  void for_each_run(const std::vector<Ref>& allocations, const Visitor& visit);
  void update_cluster(const Executor& executor, const ExecutorRecord& record);
  void withdraw_claims_on(const Node& node);
  void rehouse(Node& node);
  void lose_runs_on(const Node& node);
  void forget_runs_of(const Executor& executor);
  void handle_unlisted(Allocation& run, const RunListing& listing);
  void advance_run(Allocation& run, const RunReport& report, Time at);
  [[nodiscard]] Time lease_expiry(const Executor& executor) const;

  const Parts parts_;
  std::uint64_t listings_ = 0;
  bool has_restored_runs_ = false;
};

}  // namespace berth::scheduler
