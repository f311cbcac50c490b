#pragma once

#include <map>
#include <set>

#include "simulation/timeline.h"
#include "store/jobs/arrays.h"

namespace berth::simulation {

// The arrays and conditions that are committed, and what they allow. It judges by the jobs' states
// alone, and shares no code with the engine.
class StoredTies {
 public:
  // Nothing for a task that has yet to be stored.
  using StateOf = std::function<std::optional<JobState>(JobId)>;

  StoredTies(Timeline& timeline, StateOf state_of)
      : timeline_(timeline), state_of_(std::move(state_of)) {}

  void add(const store::Submission& submission, const store::SubmittedJob& each);
  void add(const store::TaskRange& later_tasks);
  // Call it once the jobs have their new states.
  void apply(store::Batch& batch);

  void check_start(JobId job);
  void check_cancel_for_parents(JobId job);

  [[nodiscard]] bool has_array(JobId id) const { return arrays_.contains(id); }
  [[nodiscard]] std::vector<store::LiveArray> live_arrays() const;
  [[nodiscard]] ConditionsPtr pending_conditions(JobId child) const;
  [[nodiscard]] bool are_settled() const { return pending_.empty() && live_arrays().empty(); }
  // The job itself, or an array's tasks.
  [[nodiscard]] std::vector<JobId> jobs_of(JobId id) const;

  std::map<std::string, std::uint64_t> totals;

 private:
  struct Array {
    store::LiveArray stored;
    bool has_ended = false;
  };
  enum class Verdict { open, met, hopeless };

  // Null unless it is a task.
  [[nodiscard]] const NewArray* array_of(JobId job) const;
  [[nodiscard]] Verdict judge(JobId job) const;
  [[nodiscard]] Verdict judge(ConditionKind kind, std::span<const JobId> parents) const;

  Timeline& timeline_;
  StateOf state_of_;
  std::map<JobId, Array> arrays_;
  std::map<JobId, ConditionsPtr> conditions_;
  std::set<JobId> pending_;
};

}  // namespace berth::simulation
