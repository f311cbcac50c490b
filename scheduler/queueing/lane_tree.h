#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <tuple>

#include "nodedb/treap.h"
#include "scheduler/state/pool.h"

namespace berth::scheduler {

struct Lane;

// Where a job stands in its queue's line. Less goes first.
struct Position {
  std::int32_t negated_class_priority = 0;
  // Less for a job that was moved to the front, and least for the latest.
  std::uint32_t inverted_promotion = 0;
  std::uint32_t priority = 0;
  Ref ref = no_ref;
  JobId job;
  // It counts as submitted so much later. See cost_order.h.
  std::uint32_t delay_seconds = 0;

  auto operator<=>(const Position& other) const {
    const auto rank = [](const Position& own) {
      return std::tuple(own.negated_class_priority, own.inverted_promotion, own.priority,
                        own.job.made_at() + std::chrono::seconds(own.delay_seconds), own.job);
    };
    return rank(*this) <=> rank(other);
  }
  bool operator==(const Position&) const = default;

  // Only jobs that their owners have put ahead of this one go before that.
  [[nodiscard]] Position first_of_priority() const {
    return {negated_class_priority, inverted_promotion, priority};
  }
};

// The most modest job that could be made from the jobs of some lanes. If it could not start, none
// of them can. The default stands for no lanes.
struct LeastNeeds {
  // GPUs, CPUs and memory on one node.
  std::array<Amount, nodedb::pods_slot> amounts{nodedb::boundless, nodedb::boundless,
                                                nodedb::boundless};
  // The `bit_of` each group with a node that suits one of them at home.
  std::uint64_t groups = 0;
  // The largest value stands for an unknown length.
  std::uint32_t shortest_seconds = std::numeric_limits<std::uint32_t>::max();
  std::int32_t top_priority = std::numeric_limits<std::int32_t>::min();
  bool preemptible = false;
  // Nodes could be added for one of them.
  bool may_grow = false;

  bool operator==(const LeastNeeds&) const = default;
  void include(const LeastNeeds& other);
  [[nodiscard]] Amounts need() const;
};

// Groups may share a bit, which costs only a look in vain.
[[nodiscard]] std::uint64_t bit_of(const nodedb::NodeGroup& group);

// A lane under the position of its first job.
struct ListedLane {
  Position first;
  Lane* lane = nullptr;
  LeastNeeds own;
  LeastNeeds with_those_below;
};

// A queue's lanes in order. Every entry knows the least needs of all below it, so a search for a
// job that can start skips any number of those that cannot, however they differ.
class LaneTree : public nodedb::Treap<LaneTree, ListedLane> {
 public:
  // It must pass whatever includes needs that it passes.
  using Filter = std::function<bool(const LeastNeeds&)>;

  LaneTree() = default;

  [[nodiscard]] bool empty() const { return root_ == none; }
  [[nodiscard]] Handle insert(const Position& first, Lane* lane, const LeastNeeds& needs);

  // The first lane that comes later than `after` and passes `filter`, or null. Either may be
  // absent. The pointer lasts until the tree changes.
  [[nodiscard]] const ListedLane* next(const Position* after, const Filter& filter) const {
    return next_below(root_, after, filter);
  }

  // Shows the lanes in order until `stop_at` is true. The tree must not change meanwhile.
  template <typename Predicate>
  bool any_of(const Predicate& stop_at) const {
    return any_below(root_, stop_at);
  }

 private:
  friend Treap;

  template <typename Predicate>
  bool any_below(Handle at, const Predicate& stop_at) const {
    for (; at != none; at = entries_[at].right) {
      if (any_below(entries_[at].left, stop_at) || stop_at(entries_[at].item)) return true;
    }
    return false;
  }

  [[nodiscard]] const ListedLane* next_below(Handle at, const Position* after,
                                             const Filter& filter) const;
  [[nodiscard]] bool goes_before(Handle a, Handle b) const {
    return entries_[a].item.first < entries_[b].item.first;
  }
  void widen(Handle at, Handle added) {
    entries_[at].item.with_those_below.include(entries_[added].item.own);
  }
  bool recount(Handle at);
};

}  // namespace berth::scheduler
