#pragma once

#include <cstdint>
#include <list>

#include <absl/container/flat_hash_map.h>

#include "scheduler/answers.h"
#include "scheduler/assignment/judge.h"

namespace berth::scheduler {

// Says which pools some pods belong in. Verdicts sit in an LRU cache, each with the revision of the
// fleet that it is known to hold for. Asking changes nothing but that cache.
class Assigner {
 public:
  Assigner(const Capacity& capacity, const Judge& judge, const Caps& caps, WorkMeter& work)
      : capacity_(capacity), judge_(judge), caps_(caps), work_(work) {}

  [[nodiscard]] VerdictPtr verdict_on(const PodGroup& group);

  // Adds what depends on the queue, which may be null, and words the refusals. The verdict must
  // hold for the fleet as it is.
  [[nodiscard]] PoolAssignment describe(const VerdictPtr& verdict, const Queue* queue);
  // Whether the job is to be rejected, if this is its first verdict.
  [[nodiscard]] bool rejects(const Verdict& verdict, const Queue& queue) const {
    return capacity_.config().reject_unschedulable_jobs && is_hopeless(verdict, &queue);
  }

  [[nodiscard]] AssignerCounters counters() const { return {hits_, misses_, recent_.size()}; }

 private:
  struct Entry {
    VerdictPtr verdict;
    nodedb::Fleet::Revision holds_for = 0;
    std::size_t weight = 0;
  };
  using Entries = std::list<Entry>;

  struct ByGroup {
    std::size_t operator()(const PodGroup* group) const { return PodGroupHash()(*group); }
    bool operator()(const PodGroup* a, const PodGroup* b) const { return *a == *b; }
  };

  void forget(Entries::iterator entry);
  [[nodiscard]] bool is_hopeless(const Verdict& verdict, const Queue* queue) const;
  // One for each of the verdict's pools; empty where it fits.
  [[nodiscard]] const std::vector<std::string>& refusals_of(const VerdictPtr& verdict);

  const Capacity& capacity_;
  const Judge& judge_;
  const Caps& caps_;
  WorkMeter& work_;
  // Most recently used first.
  Entries recent_;
  absl::flat_hash_map<const PodGroup*, Entries::iterator, ByGroup, ByGroup> by_group_;
  std::size_t weight_ = 0;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
  absl::flat_hash_map<VerdictPtr, std::vector<std::string>> refusals_;
  nodedb::Fleet::Revision worded_at_ = 0;
};

}  // namespace berth::scheduler
