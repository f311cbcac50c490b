#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "scheduler/assignment/asked_unit.h"
#include "scheduler/growth/growth_words.h"
#include "scheduler/questions.h"
#include "scheduler/reports/wait_words.h"
#include "scheduler/round.h"

namespace berth::scheduler {

// What a dry run keeps from one part of its jobs for the next.
struct DryRunProgress {
  // The runs that earlier parts would start on one node, in one queue, pool and class, as one.
  struct Taken {
    Amounts charge;
    Amounts need;
    Time ends;
    std::int32_t priority = 0;
    UserId user = 0;
  };
  using Place =
      std::tuple<std::size_t, Cluster*, std::string, const Pool*, const JobClass*, SharedGpu>;

  explicit DryRunProgress(std::vector<AskedUnit> units) : units(std::move(units)) {}

  // In the order of their line, once work has begun.
  std::vector<AskedUnit> units;
  // What follows is of this engine. With another, the dry run starts again.
  std::weak_ptr<const void> engine;
  std::size_t done = 0;
  std::size_t part_size = 0;
  std::map<Place, Taken> taken;
  // By the queue's place in the question.
  std::map<std::size_t, std::int64_t> started;
  std::vector<std::pair<JobId, bool>> victims_and_if_free;
  // Those of the units that would hold reservations.
  std::vector<std::size_t> reserved;
};

// Submits jobs on a trial of the plan, runs rounds until they come to rest, and discards it all.
//
// A request that is too much for one budget is cut into parts, in the order of its line, with its
// queues taking turns. Each part sees the room, the victims and the reservations of those before
// it.
class DryRuns {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    const Queues& queues;
    JobClasses& classes;
    const Capacity& capacity;
    const Runs& runs;
    const Reservations& reservations;
    Assigner& assigner;
    Lines& lines;
    const Decider& decider;
    const WaitWords& words;
    const GrowthWords& growth;
    Plan& plan;
    Rounds& rounds;
    WorkMeter& work;
  };

  explicit DryRuns(const Parts& parts) : parts_(parts) {}

  // Does one part, and returns whether that was the last.
  [[nodiscard]] bool advance(DryRun& dry_run);

 private:
  class Part;

  void begin(DryRun& dry_run);

  const Parts parts_;
  const std::shared_ptr<const void> identity_ = std::make_shared<char>();
};

}  // namespace berth::scheduler
