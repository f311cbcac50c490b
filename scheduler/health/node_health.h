#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "scheduler/answers.h"
#include "scheduler/health/patient.h"

namespace berth::scheduler {

// Sets sick nodes aside, as many as their pools can spare, and brings them back. Verdicts are
// stored but evidence is not, and no run is stopped. A run that ends is only noted; verdicts wait
// for the round.
class NodeHealth {
 public:
  struct Parts {
    const jobdb::JobDb& jobs;
    Capacity& capacity;
    Runs& runs;
    ChangeTracker& changes;
    WorkMeter& work;
  };

  explicit NodeHealth(const Parts& parts)
      : parts_(parts), cohorts_(parts.jobs, parts.runs, parts.work) {}

  // Call it before the report ends the live run. The rest of its gang is then stopped, so only the
  // first member to fail comes here.
  void note(const Allocation& run, const RunReport& report, Time at);
  // For a cluster whose nodes or conditions have changed, before the fleet's garbage goes.
  void follow_cluster(Cluster& cluster, const nodedb::FleetChange& change);
  void forgive(const NodeAddress& address);

  void recall(const HealthRecords& records);
  // Comes after `recall`.
  void take_over_from(const NodeHealth& earlier, const Counterparts& same);
  [[nodiscard]] HealthRecords take_changes() { return std::exchange(unstored_, {}); }

  // Comes before a round's decisions.
  void act();
  [[nodiscard]] std::optional<Time> next_wakeup() const;

  [[nodiscard]] std::optional<Sickness> sickness_of(const NodeAddress& address) const;
  // Sorted by address.
  [[nodiscard]] std::vector<SickNode> sick_nodes() const;

 private:
  struct Bed {
    Patient patient;
    // As entered in `timers_` and `candidates_`.
    Time due = Time::max();
    Patient::Urgency urgency = Patient::Urgency::none;
    // Its pool does without it.
    bool is_spared = false;
    // As it is stored, or about to be.
    std::optional<HealthRecord> record;
  };

  [[nodiscard]] const NodeHealthConfig& config() const {
    return parts_.capacity.config().node_health;
  }
  [[nodiscard]] Time now() const { return parts_.capacity.now(); }
  Bed& bed_of(Node& node);
  void note_success(const Allocation& run);
  void note_failure(const Allocation& run, Time at);
  void spread_news(const CohortPtr& cohort);
  void discharge(Node& node);
  void examine(Bed& bed);
  void review(Bed& bed);
  // Brings the timers, the lists and the node into line with a patient that has changed.
  void file(Bed& bed);
  void choose_whom_to_spare();
  void restrain(Node& node, nodedb::Restraint restraint);

  const Parts parts_;
  Cohorts cohorts_;
  // All of these go by the node's id.
  std::map<std::uint32_t, Bed> beds_;
  // Those with any urgency.
  std::set<std::uint32_t> candidates_;
  std::set<std::uint32_t> on_trial_;
  std::set<std::uint32_t> to_review_;
  std::set<std::pair<Time, std::uint32_t>> timers_;

  std::vector<CohortPtr> with_news_;
  bool must_choose_ = false;
  HealthRecords unstored_;
};

}  // namespace berth::scheduler
