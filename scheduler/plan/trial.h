#pragma once

#include <functional>
#include <span>
#include <vector>

#include "scheduler/plan/plan.h"

namespace berth::scheduler {

// While one exists, all that is done to the plan is recorded. When it goes, all of that is
// discarded: room, lines, reservations, rate tokens and executors' room are as they were, and no
// pool needs a pass that did not before.
//
// It starts between rounds. Its own methods stand in for the world outside the scheduler.
class Plan::Trial {
 public:
  explicit Trial(Plan& plan);
  ~Trial();
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // Later than any real job's, in the order of `number`.
  [[nodiscard]] JobId made_up_id(std::uint64_t number) const;
  [[nodiscard]] static bool is_made_up(JobId id) {
    return (id.high & made_up_bits) == made_up_bits;
  }

  // The job must have passed `check_gangs`. It waits for nothing until `line_up`.
  Job& suppose_submitted(const NewJob& job);
  // Its gang must be whole.
  void line_up(Job& leader);
  // Room that is in use, by no job that could be evicted.
  void suppose_taken(Allocation allocation);
  void suppose_started(const Queue& queue, std::int64_t jobs) { plan_.spend(queue, jobs); }
  // Only for a trial that runs no round, since its job is not told.
  void suppose_ended(Ref allocation) { plan_.release(parts_.runs[allocation]); }
  void suppose_length(Ref allocation, std::uint32_t seconds);
  // The job must have a live run. Its runs keep their room until `suppose_stopped`.
  void suppose_preempted(Job& leader, bool is_free);
  void suppose_stopped();

  // As if executors started every lease and obeyed every stop at once. `witness` sees each first.
  void commit(const Effects& witness);

 private:
  // Those below the time, where a real id has its version.
  static constexpr std::uint64_t made_up_bits = 0xFFFF;

  void suppose_leased(const Job& leader);

  Plan& plan_;
  const Parts& parts_;
  std::vector<std::function<void()>> undo_;
  ChangeTracker::Snapshot changes_;
  Reservations::Snapshot reservations_;
  std::vector<jobdb::Ticket> claimants_;
  std::vector<jobdb::Ticket> withdrawn_;
  std::vector<Ref> stopping_;
};

}  // namespace berth::scheduler
