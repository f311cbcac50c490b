#pragma once

#include <map>
#include <set>

#include "simulation/stored_ties.h"
#include "store/leader/leadership.h"

namespace berth::simulation {

// The jobs and runs that are committed. It checks every batch against the promises.
class History {
 public:
  struct StoredJob {
    NewJob job;
    JobProgress progress;
    RunId latest_run;
    int live_runs = 0;
    // The state that a client would infer from the job's events.
    JobState told = JobState::queued;
  };

  explicit History(Timeline& timeline);

  void apply(store::Batch& batch, store::Term& term);

  std::map<JobId, StoredJob> jobs;
  std::map<RunId, Run> runs;
  std::size_t live_jobs = 0;
  StoredTies ties;

 private:
  void add(store::Submission& submission, store::Term& term);
  void apply(const JobUpdate& update);
  void apply(const RunUpdate& update);
  void apply(const JobEvent& event);
  void check(const StoredJob& stored);
  void check_ties(const Changes& changes);

  Timeline& timeline_;
  std::map<std::pair<std::string, std::string>, JobId> by_client_id_;
};

}  // namespace berth::simulation
