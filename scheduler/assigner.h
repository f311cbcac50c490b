#pragma once

#include <cstdint>
#include <list>

#include <absl/container/flat_hash_map.h>

#include "scheduler/answers.h"
#include "scheduler/site.h"
#include "scheduler/verdict.h"

namespace berth::scheduler {

// Says which pools an ask belongs in. Verdicts, refusals included, sit in an LRU cache that is
// emptied when the fleet's layout changes.
class Assigner {
 public:
  explicit Assigner(Site& site) : site_(site) {}

  // Makes the fleet tell nodes apart by the ask's labels, which may change its layout.
  void prepare(const Ask& ask);
  // Calls `prepare` too.
  [[nodiscard]] VerdictPtr judge(const Ask& ask);

  // Adds what depends on the queue, which may be null, and words the refusals.
  [[nodiscard]] PoolAssignment describe(const Verdict& verdict, Queue* queue) const;
  [[nodiscard]] bool is_hopeless(const Verdict& verdict, Queue* queue) const;

  [[nodiscard]] AssignerCounters counters() const { return {hits_, misses_, recent_.size()}; }
  // Parts, groups and nodes that were looked at.
  [[nodiscard]] std::uint64_t work() const { return work_; }

 private:
  struct ByAsk {
    std::size_t operator()(const Ask* ask) const { return AskHash()(*ask); }
    bool operator()(const Ask* a, const Ask* b) const { return *a == *b; }
  };

  void forget_if_outdated();
  [[nodiscard]] Verdict make_verdict(const Ask& ask, bool avoid_tried_nodes);
  [[nodiscard]] PoolVerdict judge_pool(const Verdict& verdict, Pool& pool, bool avoid_tried_nodes);
  [[nodiscard]] Fit select_nodes(const Verdict& verdict, Option& option, bool avoid_tried_nodes);

  Site& site_;
  std::uint64_t layout_ = 0;
  // Most recently used first.
  std::list<VerdictPtr> recent_;
  absl::flat_hash_map<const Ask*, std::list<VerdictPtr>::iterator, ByAsk, ByAsk> by_ask_;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
  std::uint64_t work_ = 0;
};

}  // namespace berth::scheduler
