#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "jobdb/slab.h"
#include "model/ids.h"
#include "nodedb/node.h"

namespace berth::scheduler {

struct Lane;

// A job's place in its queue's line. Less goes first.
struct Place {
  std::int32_t negated_class_priority = 0;
  std::uint32_t priority = 0;
  JobId job;
  jobdb::Ref ref = jobdb::no_ref;

  auto operator<=>(const Place&) const = default;
};

// The most modest job that could be made from the jobs of some lanes. If it could not start, none
// of them can. The default stands for no lanes.
struct Wants {
  // GPUs, CPUs and memory on one node.
  std::array<Amount, nodedb::pods_slot> least{nodedb::boundless, nodedb::boundless,
                                              nodedb::boundless};
  // The `bit_of` each group with a node that suits one of them at home.
  std::uint64_t groups = 0;
  // The largest value stands for no deadline.
  std::uint32_t shortest_seconds = std::numeric_limits<std::uint32_t>::max();
  std::int32_t top_priority = std::numeric_limits<std::int32_t>::min();
  bool preemptible = false;

  void include(const Wants& other);
  [[nodiscard]] nodedb::Amounts need() const;
};

// Groups may share a bit, which costs only a look in vain.
[[nodiscard]] std::uint64_t bit_of(const nodedb::NodeGroup& group);

// A queue's lanes, each under the place of its first job.
//
// It is a treap in which every entry knows the wants of all below it, so a search for a job that
// can start skips any number of those that cannot, however they differ.
class LaneTree {
 public:
  using Listing = std::pair<Place, Lane*>;
  using Filter = std::function<bool(const Wants&)>;

  // Any change of the tree ends an iteration.
  class Iterator {
   public:
    Iterator(const LaneTree& tree, const Listing* at) : tree_(&tree), at_(at) {}
    const Listing& operator*() const { return *at_; }
    void operator++() { at_ = tree_->next(&at_->first, {}); }
    bool operator==(const Iterator& other) const { return at_ == other.at_; }

   private:
    const LaneTree* tree_;
    const Listing* at_;
  };

  void insert(const Place& place, Lane* lane, const Wants& wants);
  void erase(const Place& place);
  void rejudge(const std::function<Wants(const Lane&)>& wants_of);

  // The first lane that comes later than `after` and passes `filter`, or null. Either may be
  // absent. The filter must pass whatever includes wants that it passes.
  [[nodiscard]] const Listing* next(const Place* after, const Filter& filter) const {
    return next_below(root_, after, filter);
  }

  [[nodiscard]] Iterator begin() const { return {*this, next(nullptr, {})}; }
  [[nodiscard]] Iterator end() const { return {*this, nullptr}; }

 private:
  using Handle = std::uint32_t;
  static constexpr Handle none = std::numeric_limits<Handle>::max();

  struct Entry {
    Listing listing;
    Wants own;
    Wants all;
    Handle left = none;
    Handle right = none;
  };

  [[nodiscard]] const Listing* next_below(Handle at, const Place* after,
                                          const Filter& filter) const;
  Handle recount(Handle at);
  void split(Handle at, const Place& pivot, Handle& before, Handle& after);
  Handle join(Handle before, Handle after);
  Handle erase_below(Handle at, const Place& place);
  void rejudge_below(Handle at, const std::function<Wants(const Lane&)>& wants_of);

  Handle root_ = none;
  std::vector<Entry> entries_;
  std::vector<Handle> unused_;
};

}  // namespace berth::scheduler
