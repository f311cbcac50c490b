#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/queueing/lane.h"
#include "scheduler/sharing/share_tree.h"

namespace berth::scheduler {

// Says which of many lines is served next. Each is a queue's, or a user's in a queue that shares by
// user, and shows its next job. Higher classes go first. Then, from the top of the queue tree down,
// it is the child whose next job is guaranteed, or else the one that fair share favours.
class TurnTree {
 public:
  TurnTree(const Pool& pool, const ShareTree& shares) : pool_(pool), shares_(shares) {}

  // Add each line once, under a number of your choice, and then `arrange` them.
  void add(std::uint32_t line, const Lane& lane, JobId job);
  void arrange();

  [[nodiscard]] bool empty() const { return branches_.front().turns.empty(); }
  // The rest need a line.
  [[nodiscard]] std::uint32_t first() const { return branches_.front().turns.front().line; }
  // The first line shows another job. Without a lane, it is done with.
  void replace_first(const Lane* lane, JobId job);
  // For a forecast: from now on the first job counts as held.
  void suppose_first_started();

 private:
  struct Turn {
    std::int32_t negated_class_priority = 0;
    bool lacks_guarantee = true;
    Standing standing = Standing::within;
    double cost = 0;
    std::uint64_t last_served = 0;
    JobId job;
    const Lane* lane = nullptr;
    std::uint32_t line = 0;
    // The branch that it is the first of. Zero if it is the line's own.
    std::uint32_t branch = 0;

    auto operator<=>(const Turn&) const = default;
  };

  // The root, or a queue with children or users.
  struct Branch {
    const Queue* queue = nullptr;
    std::uint32_t parent = 0;
    // A heap, least first.
    std::vector<Turn> turns;
  };

  // Makes it, and those above it, if it is new. Null is the root.
  std::uint32_t branch_of(const Queue* queue);
  [[nodiscard]] Turn turn_of_line(std::uint32_t line, const Lane& lane, JobId job) const;
  [[nodiscard]] Turn turn_of_branch(std::uint32_t branch) const;
  [[nodiscard]] Turn turn_of_queue(const Queue& queue, Turn first) const;
  [[nodiscard]] const Totals& supposed(const Queue& queue, UserId user) const;

  static constexpr UserId all_users = UINT32_MAX;

  const Pool& pool_;
  const ShareTree& shares_;
  // Parents come before their children.
  std::vector<Branch> branches_{1};
  absl::flat_hash_map<const Queue*, std::uint32_t> branch_by_queue_;
  absl::flat_hash_map<std::pair<const Queue*, UserId>, Totals> supposed_;
};

}  // namespace berth::scheduler
