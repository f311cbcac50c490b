#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "jobdb/job_db.h"
#include "model/queue.h"
#include "scheduler/state/change_tracker.h"

namespace berth::scheduler {

// A node of the queue tree. Only leaves have jobs.
struct Queue {
  // What it has of its own, or from a queue above it.
  struct Inherited {
    // The nearest.
    const Queue* cordon = nullptr;
    bool has_caps = false;
    bool has_caps_across_pools = false;
    bool has_guarantees = false;
    bool has_budgets = false;
    bool shares_by_user = false;
  };

  // Its roster's id in the job database.
  std::uint32_t id = 0;
  QueueSpec spec;
  // False once it is deleted, and for a queue that only restored jobs name.
  bool exists = false;
  // Null at the top, where the depth is zero.
  const Queue* parent = nullptr;
  std::uint32_t depth = 0;
  // By id. A deleted queue stays below its parent, for which its past use goes on counting.
  std::map<std::uint32_t, const Queue*> children;
  std::map<std::uint32_t, const Queue*> deleted_children;
  // Itself, and then the queues above it.
  std::vector<const Queue*> lineage;
  Inherited inherited;

  [[nodiscard]] double weight() const { return 1 / spec.priority_factor; }
  [[nodiscard]] bool is_leaf() const { return children.empty(); }
  [[nodiscard]] bool is_cordoned() const { return inherited.cordon != nullptr; }
  // It is that queue, or below it.
  [[nodiscard]] bool is_within(const Queue& other) const {
    return depth >= other.depth && lineage[depth - other.depth] == &other;
  }
  // The start of its lineage: the queues that the other is no part of. Two queues compete on these
  // levels alone, since what one takes from the other changes nothing further up.
  [[nodiscard]] std::span<const Queue* const> lineage_apart_from(const Queue& other) const {
    std::size_t levels = 0;
    while (levels < lineage.size() && !other.is_within(*lineage[levels])) ++levels;
    return std::span(lineage).first(levels);
  }
  [[nodiscard]] bool shares_caps_with(const Queue& other) const {
    return inherited.has_caps && lineage.back() == other.lineage.back();
  }
};

// The queues' definitions. They keep their addresses.
class Queues {
 public:
  // Is told of a queue that is about to leave the queues above it (-1), or has joined others (1).
  using MoveListener = std::function<void(const Queue&, int sign)>;

  Queues(jobdb::JobDb& jobs, ChangeTracker& changes, MoveListener on_move)
      : jobs_(jobs), changes_(changes), on_move_(std::move(on_move)) {}

  // In any order. They must leave the tree without a cycle. Gives them and all below them.
  std::vector<const Queue*> put(std::vector<QueueSpec> specs);
  // Refuses while the queue has live jobs. A missing queue is no error.
  [[nodiscard]] Status remove(std::string_view name);
  void recall_deleted(std::string_view name, std::string_view parent);
  // Knows a restored job's queue from now on, whether or not that exists.
  void adopt(const Job& job) {
    if (jobs_.queue_id(job) == queues_.size()) entry(jobs_.job_set(job)->queue);
  }
  // For a queue that only history names.
  const Queue& find_or_adopt(std::string_view name) { return entry(name); }

  // Null unless it exists.
  [[nodiscard]] const Queue* find(std::string_view name) const;
  [[nodiscard]] const Queue& of(const Job& job) const { return queues_[jobs_.queue_id(job)]; }
  [[nodiscard]] const std::deque<Queue>& all() const { return queues_; }
  [[nodiscard]] std::uint64_t live_jobs(const Queue& queue) const {
    return jobs_.find_roster(queue.spec.name)->jobs;
  }
  // By id, those that have some of their own.
  [[nodiscard]] const auto& with_guarantees() const { return with_guarantees_; }
  [[nodiscard]] const auto& with_budgets() const { return with_budgets_; }
  // Rises with every change of a definition.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

 private:
  Queue& entry(std::string_view name);
  void define(Queue& queue, QueueSpec spec);
  void detach(Queue& queue);
  void attach(Queue& queue, Queue& parent);
  // Works out what it and those below it inherit.
  void derive(Queue& queue, std::vector<const Queue*>* visited = nullptr);

  jobdb::JobDb& jobs_;
  ChangeTracker& changes_;
  const MoveListener on_move_;
  std::deque<Queue> queues_;
  std::map<std::uint32_t, const Queue*> with_guarantees_;
  std::map<std::uint32_t, const Queue*> with_budgets_;
  std::uint64_t revision_ = 1;
};

}  // namespace berth::scheduler
