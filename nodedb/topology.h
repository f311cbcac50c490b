#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>

#include <absl/container/btree_map.h>

#include "model/resources.h"

namespace berth::nodedb {

struct Node;

// The nodes of one pool and cluster that agree on the labels of a topology level and of all coarser
// ones. A tree of these has a cluster at its root, and a level at each depth below.
class TopologyDomain {
 public:
  // Less for a domain of which there is less to keep whole.
  using Wholeness = std::pair<bool, std::uint32_t>;

  // Of a root. The node's shape must stay as it is until `remove`, as far as `levels` go.
  void add(Node& node, std::span<const std::string> levels);
  static void remove(Node& node);
  // Call it when a node in a tree becomes idle, or ceases to be.
  static void count_idle(Node& node, int sign);

  // Among its siblings, in the order in which they were first seen.
  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] const TopologyDomain* parent() const { return parent_; }
  [[nodiscard]] const std::string& level() const { return level_; }
  // Empty for the nodes that lack the label, which are together only in name.
  [[nodiscard]] const std::string& value() const { return value_; }
  [[nodiscard]] bool is_labelled() const { return !value_.empty(); }

  // These two go by the nodes with so many GPUs, since a gang has no use for the others.
  [[nodiscard]] Wholeness wholeness(Amount gpus) const;
  // Shows the idle nodes until `stop_at` is true: on each level, broken domains before whole ones.
  bool any_idle(Amount gpus, const std::function<bool(Node&)>& stop_at) const;

 private:
  struct Count {
    std::int64_t nodes = 0;
    std::int64_t idle = 0;
  };

  void count(Amount gpus, Count change);

  TopologyDomain* parent_ = nullptr;
  std::uint32_t number_ = 0;
  std::uint32_t children_made_ = 0;
  std::string level_;
  std::string value_;
  std::map<std::string, std::unique_ptr<TopologyDomain>, std::less<>> children_;
  // All three start with a node's number of GPUs.
  absl::btree_map<Amount, Count> counts_;
  absl::btree_map<std::tuple<Amount, Wholeness, std::uint32_t>, const TopologyDomain*>
      children_with_idle_;
  absl::btree_map<std::pair<Amount, std::uint32_t>, Node*> idle_nodes_;
};

}  // namespace berth::nodedb
