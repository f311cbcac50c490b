#pragma once

#include <vector>

#include "scheduler/health/cohort.h"

namespace berth::scheduler {

// Whether a run that ended so could have been its node's fault.
[[nodiscard]] bool may_blame_node(const RunReport& report);

// The failures on a node, each counted from 0 to 1 by how surely its fellows would not have failed.
struct Diagnosis {
  double proven = 0;
  // What that would be if the runs that are too young to tell did well.
  double feared = 0;
  // Those whose fellows have neither failed nor done well anywhere else.
  double untested = 0;
  // The failures that add to `proven`.
  std::uint32_t failures = 0;
  // They all fail on other nodes too. That takes more than a lack of proof.
  bool is_refuted = true;
  Time review_at = Time::max();
};

// The failures on one node since anything last succeeded there, for the latest few cohorts.
class Evidence {
 public:
  void add(const CohortPtr& cohort, const Allocation& run, Time ended);
  [[nodiscard]] std::uint64_t failures() const;
  // Makes the node one of its cohorts' `accused`, or takes that back.
  void set_accused(const Node& node, bool is_accused);
  void clear(const Node& node);
  // For a copy of an earlier engine's.
  void replace_cohorts(CohortCopies& copies);

  [[nodiscard]] Diagnosis diagnose(const Node& node, Runs& runs, const Capacity& capacity,
                                   WorkMeter& work) const;

 private:
  struct Entry {
    CohortPtr cohort;
    Streak streak;
  };

  // The latest to grow is last.
  std::vector<Entry> entries_;
};

}  // namespace berth::scheduler
