#pragma once

#include "scheduler/reports/forecaster.h"
#include "scheduler/reports/wait_words.h"
#include "scheduler/ties/ties.h"

namespace berth::scheduler {

// Answers `berth why`.
class Explainer {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    const Queues& queues;
    const Capacity& capacity;
    const Runs& runs;
    const Reservations& reservations;
    ShareTree& shares;
    Assigner& assigner;
    Ties& ties;
    Lines& lines;
    const Decider& decider;
    const WaitWords& words;
    Forecaster& forecaster;
    const WorkMeter& work;
  };

  explicit Explainer(const Parts& parts) : parts_(parts) {}

  [[nodiscard]] Explanation explain(const Job& job);

 private:
  struct Finding {
    PoolWait wait;
    // About the start, for the summary.
    std::string outlook;
  };

  [[nodiscard]] Explanation explain_run(const Job& job, const Allocation& run) const;
  // For a job that is not in line, and so waits for the same thing in all its pools.
  [[nodiscard]] Explanation explain_alike(const Job& job, const Wait& wait,
                                          std::string_view outlook);
  [[nodiscard]] Explanation explain_incomplete(const Job& job, const jobdb::Gang& gang);
  [[nodiscard]] Explanation explain_in_line(const Job& leader);
  [[nodiscard]] Finding find_wait(const Candidate& candidate, const Position& position,
                                  const PoolVerdict& here);
  [[nodiscard]] std::string word_position(const Candidate& candidate, const Position& position,
                                          const Pool& pool) const;
  [[nodiscard]] std::string word_forecast(const Forecast& forecast) const;
  [[nodiscard]] std::string word_time(Time time) const;

  const Parts parts_;
};

}  // namespace berth::scheduler
