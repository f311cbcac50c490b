#pragma once

#include <memory>
#include <span>
#include <vector>

#include "nodedb/feasibility.h"
#include "nodedb/node_set.h"

// Which of the nodes that suit a job it would rather have.

namespace berth::nodedb {

// The nodes that meet one term of preferred node affinity.
struct PreferredNodes {
  std::int32_t weight = 0;
  std::shared_ptr<const NodeSet> nodes;
};

// The nodes that suit a job, in sets that share none, best first.
class Tiers {
 public:
  explicit Tiers(std::vector<NodeSet> sets);

  [[nodiscard]] const std::vector<NodeSet>& sets() const { return sets_; }
  // For a node that suits the job: the index of its set.
  [[nodiscard]] std::uint32_t place_of(const Node& node) const;
  // Whether some nodes are in another set than their group.
  [[nodiscard]] bool splits_groups() const { return !places_of_nodes_.empty(); }
  [[nodiscard]] std::size_t entries() const {
    return places_of_groups_.size() + places_of_nodes_.size();
  }

 private:
  std::vector<NodeSet> sets_;
  absl::flat_hash_map<const NodeGroup*, std::uint32_t> places_of_groups_;
  absl::flat_hash_map<const Node*, std::uint32_t> places_of_nodes_;
};

// Fewer untolerated PreferNoSchedule taints come first, and then the greater sum of weights. Null
// if the job likes all of `nodes` equally.
[[nodiscard]] std::shared_ptr<const Tiers> split_by_preference(
    const NodeSet& nodes, const Requirements& job, std::span<const PreferredNodes> preferred);

}  // namespace berth::nodedb
