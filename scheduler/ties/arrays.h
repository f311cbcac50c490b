#pragma once

#include <deque>
#include <memory>
#include <tuple>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "jobdb/journal.h"
#include "scheduler/queueing/arrivals.h"

namespace berth::scheduler {

// An array that has not ended.
struct Array {
  // As in a queue's line: the inverted promotion, the priority and the ordinal.
  using Rank = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;

  JobId id;
  Ref self = no_ref;
  ArrayShape shape;
  ConditionsPtr conditions;
  // By ordinal, as far as they have arrived. One that has ended is `no_ref`.
  std::vector<Ref> tasks;
  std::uint32_t live_tasks = 0;
  std::uint32_t slots_taken = 0;
  bool has_failure = false;
  bool awaits_parents = false;
  // Those that need only the array's parents, or a slot. Outdated entries are skipped.
  absl::btree_set<Rank> waiting;
  bool is_due = false;
  // Set once its conditions can no longer be met. The tasks below `cancelled` have been told.
  std::shared_ptr<const Request> doom;
  std::uint32_t cancelled = 0;

  [[nodiscard]] bool has_free_slot() const {
    return shape.throttle == 0 || slots_taken < shape.throttle;
  }
};

// The live arrays and their throttles. A task holds a slot from when it joins its queue's line
// until it ends or is held, so the tasks beyond the throttle make no demand.
class Arrays {
 public:
  Arrays(jobdb::JobDb& jobs, jobdb::Journal& journal, Arrivals& arrivals)
      : jobs_(jobs), journal_(journal), arrivals_(arrivals) {}

  Array& add(const NewArray& array);
  // Null unless it is live.
  [[nodiscard]] Array* find(JobId id);
  // The live array that has a task with this id, whether or not that has arrived or ended.
  [[nodiscard]] Array* find_by_task(JobId task);
  [[nodiscard]] Array& of(const Job& task) { return arrays_[task.array]; }
  // By another engine's references, our own to the same arrays.
  [[nodiscard]] absl::flat_hash_map<Ref, Ref> match(const Arrays& other) const;
  // The first that is queued, or else the first that is live. Null if none is.
  [[nodiscard]] const Job* find_foremost_task(const Array& array) const;

  void adopt(Array& array, Job& task);
  // `task` is null if it was never taken in. Returns whether the array has ended, and is gone.
  bool end_task(Array& array, JobId id, Job* task, bool has_succeeded);

  // Otherwise the task waits, and comes through the arrivals again when it has a slot.
  [[nodiscard]] bool take_slot(Job& task);
  void give_up_slot(Job& task);
  void set_throttle(Array& array, std::uint32_t throttle);

  // It may have a slot to hand out, or tasks to cancel.
  void mark_due(Array& array);
  // Null if none is due.
  [[nodiscard]] Array* take_due();
  [[nodiscard]] bool are_due() const { return !due_.empty(); }
  // Takes one from `allowance` for each.
  void hand_out_slots(Array& array, std::size_t& allowance);

 private:
  [[nodiscard]] Array::Rank rank_of(const Array& array, const Job& task) const;
  void record(const Array& array, bool has_ended);

  jobdb::JobDb& jobs_;
  jobdb::Journal& journal_;
  Arrivals& arrivals_;
  jobdb::Slab<Array> arrays_;
  absl::btree_map<JobId, Ref> by_id_;
  std::deque<JobId> due_;
};

}  // namespace berth::scheduler
