#pragma once

#include <span>
#include <vector>

#include "model/past_use.h"
#include "scheduler/lifecycle/endings.h"
#include "scheduler/placement/scoring/scorer.h"

namespace berth::scheduler {

// How jobs get into the engine, and into line.
//
// A queued job is in exactly one of these places: the arrivals, its ties, a lane, or the plan.
class Intake {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    jobdb::Journal& journal;
    Queues& queues;
    JobClasses& classes;
    Capacity& capacity;
    Runs& runs;
    Consumption& consumption;
    Assigner& assigner;
    Arrivals& arrivals;
    Ties& ties;
    Lines& lines;
    Endings& endings;
    Scorer& scorer;
    WorkMeter& work;
    const RunHistory& history;
  };

  explicit Intake(const Parts& parts) : parts_(parts) {}

  // Ignores a job that is known already.
  void admit(const NewJob& job);
  void restore(const NewJob& job, const JobProgress& progress, const Run* run);
  void recall(const PastUse& use);

  // Gives arrivals their verdicts, and rejects them, parks them or puts them in their lanes, until
  // the allowance is used up. Queues take turns, so one that sends costly gangs delays only itself.
  void take_arrivals(Work& allowance);
  // Records which of the jobs admitted since the last call have had no verdict yet.
  void record_unjudged();

 private:
  void take(Job& job);
  // Returns whether it waits.
  bool begin_topology_wait(Job& leader, bool was_kept_out);
  void end_topology_wait_if_due(Job& leader);
  void await_members(const Job& job, const jobdb::Gang& gang);
  // Returns false if the job was rejected.
  bool give_first_verdict(Job& leader, const JobShape& shape);
  void restore_run(Job& job, const Run& run);

  const Parts parts_;
  std::vector<jobdb::Ticket> admitted_;
};

// When a gang that lacks members gives up.
[[nodiscard]] Time patience_of(const Capacity& capacity, const jobdb::Gang& gang);

}  // namespace berth::scheduler
