#pragma once

#include <functional>

#include "scheduler/reports/forecaster.h"
#include "scheduler/reports/node_figures.h"

namespace berth::scheduler {

// Lays out a pool's future: first its nodes with their runs and windows, and then the front of its
// line. It has no opinion of its own. Ends are the forecaster's, and starts are those of `why`.
class TimelineMaker {
 public:
  struct Parts {
    const SurveyParts& fleet;
    jobdb::JobDb& jobs;
    const Demand& demand;
    const RunHistory& history;
    Lines& lines;
    Forecaster& forecaster;
    const WorkMeter& work;
    std::function<std::optional<Explanation>(JobId)> explain;
  };

  explicit TimelineMaker(Parts parts) : parts_(std::move(parts)) {}

  [[nodiscard]] bool advance(TimelineSurvey& survey) const;

 private:
  [[nodiscard]] Status begin(const TimelineSurvey& survey, const Pool& pool) const;
  void add_node(TimelineProgress& progress, const Node& node) const;
  void add_run(TimelineProgress& progress, const Allocation& run, Time ends) const;
  void list_line(TimelineProgress& progress, const Pool& pool) const;
  // Returns whether it has dealt with all that it will.
  [[nodiscard]] bool add_waiting_jobs(TimelineProgress& progress, const Pool& pool) const;
  void add_waiting_job(TimelineProgress& progress, const Pool& pool, JobId id) const;
  [[nodiscard]] Timeline::Jobs name_jobs(const Job& job) const;

  const Parts parts_;
};

}  // namespace berth::scheduler
